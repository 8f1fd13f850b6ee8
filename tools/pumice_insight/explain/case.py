"""All that a cause may look at."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pumice.api.kinds import QUEUE
from pumice.api.objects import JsonObject, Key
from pumice_insight.explain.subject import Subject
from pumice_insight.snapshot import Snapshot
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.policy import Policy
from pumice_scheduler.engine.state import State


class Live(NamedTuple):
    """The subject's job in an engine that has just had its say."""

    state: State
    policy: Policy
    job: Job


@dataclass(frozen=True)
class Case:
    snapshot: Snapshot
    subject: Subject
    message: str = ""
    """Why it waits, in the words of the engine or of a status."""
    live: Live | None = None
    """None when the user may read too little to run the engine."""
    named: Mapping[str, str] = field(default_factory=dict)
    """What the message names, such as a queue."""

    @property
    def now(self) -> float:
        return self.snapshot.taken

    @property
    def namespace(self) -> str:
        return self.subject.key.namespace

    @property
    def queue_name(self) -> str:
        """Of the queue that holds it, which may be an ancestor of its own."""
        return self.named.get("queue") or self.subject.queue

    @property
    def queue(self) -> JsonObject | None:
        return self.snapshot.get(QUEUE, Key("", self.queue_name))
