"""What `explain` answers."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Self

from pumice.api.objects import JsonObject, Key, format_time
from pumice_insight.line import Place

Words = tuple[str, ...]

_CLIENTS = ("kubectl", "pumice")


class Layer(StrEnum):
    """Where a job is held, in the order in which it passes them."""

    ADMISSION = "admission"
    DISPATCH = "dispatch"
    JOB = "job"
    POD_GROUP = "podgroup"
    QUEUE = "queue"
    GANG = "gang"
    STORAGE = "storage"
    NODES = "nodes"
    TOPOLOGY = "topology"
    DEVICES = "devices"
    SCHEDULER = "scheduler"
    KUBELET = "kubelet"
    NONE = "none"


@dataclass(frozen=True)
class Named:
    kind: str
    key: Key

    def __str__(self) -> str:
        return f"{self.kind} {self.key}"


@dataclass(frozen=True)
class Remedy:
    text: str
    pipeline: tuple[Words, ...] = ()
    starts: bool | None = None
    """Whether it started the job on a copy of the cluster; None if it was not tried."""
    outcome: str = ""
    """The same in words, with the next obstacle if there is one."""

    @property
    def command(self) -> str | None:
        """For `sh`."""
        return " | ".join(map(shlex.join, self.pipeline)) or None

    def with_flags(self, flags: Sequence[str]) -> Self:
        """Aimed at the cluster that these flags, such as `--context=lab`, name."""
        return replace(self, pipeline=tuple((*each, *flags) if each[0] in _CLIENTS else each for each in self.pipeline))


@dataclass(frozen=True)
class Explanation:
    subject: Named
    waiting: bool
    layer: Layer
    cause: str
    """A stable code. docs/explain.md lists them."""
    headline: str
    details: list[str] = field(default_factory=list)
    remedies: list[Remedy] = field(default_factory=list)
    start: float | None = None
    outlook: str = ""
    """When it should start, or why that is not known."""
    place: Place | None = None
    queue: str = ""
    since: float | None = None
    """When it was submitted, if it waits."""
    basis: str = ""
    """Starts with `engine` or `status`."""
    placements: dict[str, str] = field(default_factory=dict)
    """In a dry run, the node of each pod that would start now."""
    victims: list[Key] = field(default_factory=list)
    """In a dry run, the pods that would be evicted for it."""
    domain: str = ""
    """The lowest HyperNode that has all its placed pods."""
    cards: dict[str, list[str]] = field(default_factory=dict)
    """By pod, the cards and devices that the scheduler chose for it."""

    def to_json(self) -> JsonObject:
        return {
            "subject": {"kind": self.subject.kind, **self.subject.key._asdict()},
            "waiting": self.waiting,
            "layer": self.layer.value,
            "cause": self.cause,
            "headline": self.headline,
            "details": self.details,
            "remedies": [
                {"text": each.text, "command": each.command, "starts": each.starts, "outcome": each.outcome}
                for each in self.remedies
            ],
            "start": None if self.start is None else format_time(self.start),
            "outlook": self.outlook,
            "place": self.place._asdict() if self.place else None,
            "queue": self.queue,
            "since": None if self.since is None else format_time(self.since),
            "basis": self.basis,
            "placements": self.placements,
            "victims": [victim._asdict() for victim in self.victims],
            "domain": self.domain or None,
            "cards": self.cards,
        }
