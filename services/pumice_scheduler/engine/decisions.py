"""Everything that the engine asks of the outside world."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pumice.api.objects import Key
from pumice.api.podgroup import PodGroupPhase
from pumice_scheduler.engine.grants import Grants
from pumice_scheduler.engine.group_info import GroupInfo
from pumice_scheduler.engine.inputs import PodInfo
from pumice_scheduler.engine.messages import Errand
from pumice_scheduler.engine.reasons import Wait
from pumice_scheduler.engine.resources import CPU, MEMORY, PODS, Resources
from pumice_scheduler.engine.usage import UsageRecord


class VolumeChoice(NamedTuple):
    """What an unbound claim gets: a volume that exists, or else a new one for a node."""

    claim: Key
    claim_uid: str
    volume: str
    node: str
    timeout: float
    """Seconds to wait for the claim to be bound."""

    @property
    def outcome(self) -> str:
        result = f"bound to {self.volume}" if self.volume else f"provisioned for node {self.node}"
        return f'persistentvolumeclaim "{self.claim.name}" is {result}'


@dataclass(frozen=True, slots=True)
class Bind:
    """Pods that were committed together, each with its node."""

    group: GroupInfo
    placements: list[tuple[PodInfo, str]]
    volumes: dict[str, tuple[VolumeChoice, ...]]
    """By UID, for the pods whose claims must be bound first."""
    starts_group: bool
    """Whether the group has not had its minimum on nodes since it was admitted."""
    grants: dict[str, Grants] = field(default_factory=dict)
    """By UID, for the pods that have any."""


@dataclass(frozen=True, slots=True)
class Evict:
    group: GroupInfo
    pod: PodInfo
    why: str
    """The action's name, or a few words that follow "because of"."""
    beneficiary: GroupInfo | None = None
    detail: str = ""
    """Why this pod, as a sentence without its full stop."""


@dataclass(frozen=True, slots=True)
class Nominate:
    """Where room is held for pods, so that a new leader holds it too. An empty name says that it no longer is."""

    group: GroupInfo
    nodes: list[tuple[PodInfo, str]]
    evictions: tuple[Evict, ...] = ()
    """Those that make the room. They follow the nominations."""


class Sample(NamedTuple):
    """A value of one of the gauges of a job or a queue, named without the `volcano_` prefix."""

    name: str
    value: float
    resource: str = ""


def resource_samples(figure: str, amounts: Mapping[str, float]) -> Iterator[Sample]:
    """A queue's gauges for one figure, in Volcano's units: thousandths of everything but memory and pods."""
    yield Sample(f"queue_{figure}_milli_cpu", amounts.get(CPU, 0))
    yield Sample(f"queue_{figure}_memory_bytes", amounts.get(MEMORY, 0))
    for name, amount in amounts.items():
        if name not in (CPU, MEMORY):
            yield Sample(f"queue_{figure}_scalar_resources", amount if name == PODS else amount * 1000, name)


@dataclass(frozen=True, slots=True)
class GroupReport:
    """What a PodGroup's status should say."""

    group: GroupInfo
    phase: PodGroupPhase
    running: int
    succeeded: int
    failed: int
    has_pods: bool
    ready: bool
    """Whether it has pods, and enough of them are placed."""
    lacking: int
    """How many pods of its minimum have no room."""
    why_not: str | None
    """The message of its Unschedulable condition."""
    waiting_for: str
    """The kind of that reason, in one of a few words. Empty if it does not wait."""
    admission_refusal: str | None
    samples: tuple[Sample, ...]
    urgent: bool = False
    """Somebody waits for this status before creating the pods."""

    @property
    def started(self) -> bool:
        return self.phase in (PodGroupPhase.RUNNING, PodGroupPhase.COMPLETED)


@dataclass(frozen=True, slots=True)
class JobSamples:
    """New values for the gauges of jobs that have not changed themselves."""

    samples: dict[Key, tuple[Sample, ...]]


@dataclass(frozen=True, slots=True)
class PodReports:
    """Why each unplaced pod of a job waits."""

    waits: list[tuple[PodInfo, Wait]]


@dataclass(frozen=True, slots=True)
class LiftGates:
    """Pods whose queue now has room for them."""

    pods: list[PodInfo]
    at: float


class Standing(NamedTuple):
    """What a plugin makes of a queue, for the queue's status."""

    deserved: Resources | None = None
    share: float | None = None
    problems: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class QueueReport:
    name: str
    allocated: Resources
    """Includes the queue's descendants."""
    samples: tuple[Sample, ...]
    standing: Standing = field(default_factory=Standing)


Decision = (
    Bind | Evict | Nominate | GroupReport | JobSamples | PodReports | QueueReport | UsageRecord | LiftGates | Errand
)
