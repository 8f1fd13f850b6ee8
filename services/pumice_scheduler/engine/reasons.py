"""Why something waits, and what could end the wait."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from enum import Flag, StrEnum, auto
from functools import lru_cache

from pumice_scheduler.engine.shapes import Shape

_NUMBERS_AND_EXAMPLES = re.compile(r"(?<![\w./-])\d[\w./]*|(?:assigned to|reason is|best is|In hyperNode) \S+")
_WORD = re.compile(r"[\w./-]*\w")


class Change(Flag):
    """Something that happened in the cluster and may let a waiting job start."""

    NONE = 0
    ROOM = auto()
    """A pod left a node, or is about to."""
    NODES = auto()
    """A node came, went, or changed its size, labels or taints."""
    QUEUES = auto()
    """A queue changed, or holds or wants less."""
    VOLUMES = auto()
    """A volume became free, or a driver's capacity or limits changed."""
    NEIGHBOURS = auto()
    """A pod came to a node or changed its labels, or a selector now picks other pods."""
    QUOTAS = auto()
    """A ResourceQuota changed."""
    PROTECTION = auto()
    """A pod may have lost its protection from eviction."""
    VICTIMS = auto()
    """A search for victims may end otherwise. It is costly, so this comes at most once per retry period."""
    ORDER = auto()
    """The order of jobs has changed, though no job has."""
    CYCLE = auto()
    """Anything at all. For jobs that hold room, since a hold lasts one cycle."""


class Code(StrEnum):
    """The reason of a pod's PodScheduled condition. Autoscalers buy nodes for Unschedulable pods only."""

    UNSCHEDULABLE = "Unschedulable"
    SCHEDULABLE = "Schedulable"
    WAITING_FOR_QUEUE = "WaitingForQueue"
    WAITING_FOR_POD_GROUP = "WaitingForPodGroup"
    WAITING_FOR_VOLUME = "WaitingForVolume"
    UNSUPPORTED = "UnsupportedConstraint"
    SCHEDULER_ERROR = "SchedulerError"


# Why a whole job waits, where Unschedulable would say too little.
WAITING_FOR_ADMISSION, WAITING_FOR_PODS = "WaitingForAdmission", "WaitingForPods"


@lru_cache(maxsize=4096)
def kind_of(message: str) -> frozenset[str]:
    """A message less its numbers, its word order, and the pod, node or domain that it gives as an example.

    A status is rewritten only when this changes. It works on the text, so that it holds across a restart.
    """
    return frozenset(_WORD.findall(_NUMBERS_AND_EXAMPLES.sub("", message)))


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(sorted(f"{count} {label}" for label, count in counts.items() if count))


@dataclass(frozen=True, slots=True)
class Wait:
    message: str
    code: Code = Code.UNSCHEDULABLE
    ends_on: Change = Change.NONE
    """Until one of these happens, or the job itself changes, it is not tried again."""

    @property
    def kind(self) -> Hashable:
        return self.code, kind_of(self.message)


@dataclass(slots=True)
class Verdict:
    """Why a job's turn got it no further."""

    cause: Wait
    by_shape: dict[Shape, Wait] = field(default_factory=dict)
    by_pod: dict[str, Wait] = field(default_factory=dict)
    """By UID: where a pod could have gone, or what is wrong with that pod alone."""
    ends_on: Change = Change.NONE
    personal: bool = False
    """Whether it says nothing about the job's twins."""
    by_subgroup: dict[Hashable, Wait] = field(default_factory=dict)
    aside: bool = False
    """Whether it only adds to the reason why the job waits, as does why nobody can be evicted for it."""

    def __post_init__(self) -> None:
        for wait in (self.cause, *self.by_shape.values(), *self.by_pod.values(), *self.by_subgroup.values()):
            self.ends_on |= wait.ends_on

    @property
    def kind(self) -> Hashable:
        return self.cause.kind, frozenset(wait.kind for wait in (*self.by_shape.values(), *self.by_subgroup.values()))

    @property
    def pod_codes(self) -> dict[str, Code]:
        return {uid: wait.code for uid, wait in self.by_pod.items()}
