"""What a placed pod's claims get, and what the plugin and the shell tell each other."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from pumice.api.objects import Key
from pumice_scheduler.engine.facts.dra import ResourceClaimInfo
from pumice_scheduler.engine.facts.dra_claims import Allocation
from pumice_scheduler.engine.grants import Grant
from pumice_scheduler.engine.messages import Errand, Notice


class ClaimChoice(NamedTuple):
    uid: str
    allocation: Allocation
    """Also for a claim that has it already: Kubernetes may free the claim before the pod is added to it."""
    is_free_now: bool = True
    """False if it counts on devices that others are leaving."""


@dataclass(frozen=True, slots=True)
class ClaimGrant(Grant):
    choices: Mapping[Key, ClaimChoice]
    fault: str = ""
    """Why the pod has no devices on the node where its room is held. It must not be bound."""


@dataclass(frozen=True, slots=True)
class FreeClaim(Errand):
    """The claim is reserved only for pods that have no node and are not about to get one."""

    claim: ResourceClaimInfo


@dataclass(frozen=True, slots=True)
class ClaimsOff(Notice):
    """The feature gate DynamicResourceAllocation is off."""
