"""What the plugin asks through the shell, and what comes back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from pumice_scheduler.engine.grants import Grant
from pumice_scheduler.engine.messages import Errand, Notice
from pumice_scheduler.engine.queue_info import QueueInfo
from pumice_scheduler.plugins.extender.portraits import ClusterPortrait, JobPortrait, NodePortrait, TaskPortrait
from pumice_scheduler.plugins.extender.settings import Protocol, Settings


class Placing(NamedTuple):
    """Where may these pods go? The result is a Judgement by UID; a pod without one is asked about again."""

    pods: list[tuple[TaskPortrait, tuple[str, ...]]]
    """Each with the nodes that it fits."""
    nodes: Mapping[str, NodePortrait] | None
    """None if the extender is known to speak the protocol that needs none."""


class Objection(NamedTuple):
    reason: str
    resolvable: bool
    nodes: frozenset[str]


class Judgement(NamedTuple):
    passed: frozenset[str] | None = None
    """None for any node, asked about or not."""
    objections: tuple[Objection, ...] = ()
    scores: frozenset[tuple[str, float]] = frozenset()
    """Weighted already."""
    error: str = ""
    """Why the pod can go nowhere."""


class Admitting(NamedTuple):
    """The result is 1 to permit, 0 to abstain and -1 to reject."""

    job: JobPortrait


class Overuse(NamedTuple):
    """The result is whether the queue is overused."""

    queue: QueueInfo


class Evicting(NamedTuple):
    """The result is the UIDs of those that may go, or None if the extender abstains."""

    verb: str
    protocol: Protocol
    evictor: TaskPortrait
    by_node: Mapping[str, list[TaskPortrait]]


@dataclass(frozen=True, eq=False)
class Clearance(Grant):
    """Makes a pod's bind pass through the shell's part of the extender."""

    settings: Settings
    awaits_consent: bool
    """Whether a Committing follows, at the end of the cycle."""
    is_managed: bool


class Committing(NamedTuple):
    """May these pods, which have their nodes, be bound? It has no result: a refusal fails their binds."""

    job: JobPortrait
    pods: Mapping[Clearance, TaskPortrait]
    spare: int
    """How many of them may be refused without the others."""


class Releasing(NamedTuple):
    """A pod is being evicted. It has no result."""

    task: TaskPortrait


Topic = Placing | Admitting | Overuse | Evicting | Committing | Releasing


@dataclass(frozen=True, slots=True, eq=False)
class Question(Errand):
    settings: Settings
    topic: Topic
    opening: ClusterPortrait | None
    """Set if it begins a session."""


@dataclass(frozen=True, slots=True)
class Answer(Notice):
    question: Question
    result: Any = None
    error: str = ""
    """Why there is no result."""
    protocol: Protocol | None = None
    """What the extender has been found to speak."""
