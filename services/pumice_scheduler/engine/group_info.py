"""What the engine reads of a PodGroup."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, Self

from pumice.api import keys
from pumice.api.full_size import FULL_SIZE, RoleSize, parse_full_size
from pumice.api.meta import ObjectMeta
from pumice.api.objects import Key
from pumice.api.podgroup import PodGroup, SubGroupPolicy
from pumice.api.resources import parse_resources
from pumice.api.selectors import LabelSelector
from pumice.api.topology import NetworkTopology
from pumice_scheduler.engine.annotations import of_group
from pumice_scheduler.engine.clock import moment
from pumice_scheduler.engine.features import is_of_cards_alone
from pumice_scheduler.engine.resources import Resources, from_nanos, without_zeros

LAPSE_NOTE = "nothing is set aside for the group any more, since its pods did not come in time"
"""In the Unschedulable condition, from which a new leader reads it."""

ALLOCATED_HYPER_NODE = "volcano.sh/job-allocated-hypernode"
"""On a group with a topology: the lowest HyperNode that has all its pods, or that had them last."""

QuotaNeeds = tuple[tuple[str, int], ...]

_NUMBER = re.compile("[0-9]+")
_HINTS = (
    *(keys.SLA_WAITING_TIME, keys.BARE_SLA_WAITING_TIME, keys.RUNNING_ESTIMATE),
    *(keys.REVOCABLE_ZONE, keys.JDB_MIN_AVAILABLE, keys.JDB_MAX_UNAVAILABLE),
)


class Topology(NamedTuple):
    """A networkTopology. A soft one has no limit, whatever it gives."""

    hard: bool
    tier: int | None = None
    tier_name: str = ""
    """It counts only without a number."""

    def __str__(self) -> str:
        return f'tier "{self.tier_name}"' if self.tier is None else f"tier {self.tier}"


class SubgroupRule(NamedTuple):
    """An entry of a subGroupPolicy."""

    name: str
    selector: LabelSelector | None
    """Without one, the rule covers every pod that has the labels."""
    label_keys: tuple[str, ...]
    size: int
    minimum: int
    """Of whole subgroups."""
    topology: Topology | None = None


@dataclass(frozen=True, slots=True)
class GroupInfo:
    key: Key
    uid: str
    queue: str
    min_member: int
    role_minimums: dict[str, int]
    """Empty when they add up to more than `min_member`, which switches them off."""
    min_resources: Resources
    quota_needs: QuotaNeeds
    """All of `minResources` as a ResourceQuota counts it: in nanos, and with keys such as `limits.cpu`."""
    priority_class: str
    created: float
    sort_name: str
    """Orders the groups that were created in the same second."""
    phase: str
    """Read only when the group is first seen. From then on the engine knows better than the lagging cache."""
    lapsed: bool = field(compare=False)
    """Whether its status has the LAPSE_NOTE. Like the phase, it matters only at first."""
    owned: bool
    topology: Topology | None
    topologies: tuple[Topology, ...]
    """Its own and those of its subgroups."""
    allocated_hyper_node: str
    full_size: tuple[RoleSize, ...]
    subgroup_rules: tuple[SubgroupRule, ...]
    preemptable: bool | None
    """None unless the group says."""
    hints: dict[str, str]
    """The annotations that plugins read, as they were written."""

    @property
    def wants_soft_topology(self) -> bool:
        return not all(each.hard for each in self.topologies)

    @classmethod
    def of(cls, group: PodGroup, default_queue: str = keys.DEFAULT_QUEUE) -> Self:
        spec, annotations = group.spec, group.metadata.annotations
        preemptable = annotations.get(keys.PREEMPTABLE, group.metadata.labels.get(keys.PREEMPTABLE))
        roles = {role: minimum for role, minimum in spec.min_task_member.items() if minimum > 0}
        needs = parse_resources(spec.min_resources)
        topology = _topology(spec.network_topology)
        rules = tuple(map(_subgroup_rule, spec.sub_group_policy))
        return cls(
            key=group.key,
            uid=group.metadata.uid,
            queue=spec.queue if spec.queue and "queue" in spec.model_fields_set else default_queue,
            min_member=spec.min_member,
            role_minimums=roles if sum(roles.values()) <= spec.min_member else {},
            min_resources=without_zeros(from_nanos({k: n for k, n in needs.items() if not is_of_cards_alone(k)})),
            quota_needs=_shared(tuple((name, amount) for name, amount in needs.items() if amount > 0)),
            priority_class=spec.priority_class_name,
            created=moment(group.metadata.creation_timestamp),
            sort_name=_sort_name(group.metadata),
            phase=group.status.phase,
            lapsed=any(LAPSE_NOTE in condition.message for condition in group.status.conditions),
            owned=bool(group.metadata.owner_references),
            topology=topology,
            topologies=tuple(dict.fromkeys(filter(None, (topology, *(rule.topology for rule in rules))))),
            allocated_hyper_node=annotations.get(ALLOCATED_HYPER_NODE, ""),
            full_size=parse_full_size(annotations[FULL_SIZE]) if topology and FULL_SIZE in annotations else (),
            subgroup_rules=rules,
            preemptable=None if preemptable is None else bool(keys.parse_bool(preemptable)),
            hints={name: annotations[name] for name in _HINTS if name in annotations} | dict(of_group(annotations)),
        )


def _sort_name(metadata: ObjectMeta) -> str:
    """A UID is random, so a group that is named after its owner's goes by the owner's name. job-2 precedes job-10."""
    owners = (owner.name for owner in metadata.owner_references if owner.uid and metadata.name.endswith(owner.uid))
    return _NUMBER.sub(lambda number: number[0].zfill(10), next(owners, metadata.name))


@lru_cache(maxsize=256)
def _shared(needs: QuotaNeeds) -> QuotaNeeds:
    return needs


def _subgroup_rule(policy: SubGroupPolicy) -> SubgroupRule:
    counts = policy.sub_group_size, policy.min_sub_groups
    topology = _topology(policy.network_topology)
    return SubgroupRule(policy.name, policy.label_selector, policy.match_label_keys, *counts, topology)


def _topology(given: NetworkTopology | None) -> Topology | None:
    """A hard one without a limit asks for nothing."""
    if given is None:
        return None
    if given.mode == "soft":
        return Topology(hard=False)
    if given.highest_tier_allowed is not None:
        return Topology(hard=True, tier=given.highest_tier_allowed)
    return Topology(hard=True, tier_name=given.highest_tier_name) if given.highest_tier_name else None
