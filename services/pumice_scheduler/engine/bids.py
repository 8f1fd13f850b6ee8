"""What plugins are asked, and what they answer, when a job wants room that others hold."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.queues import Queue
from pumice_scheduler.engine.resources import Resources, add


@dataclass(eq=False, slots=True)
class Bid:
    job: Job
    reclaims: bool
    """Whether it takes from other queues. If not, it preempts in its own."""
    by_gang: bool
    """Whether the action is gangpreempt or gangreclaim."""
    tasks: list[Task]
    """The pods that it wants room for. There are none yet if it is only asked what the job could take."""
    needs: Resources
    within_job: bool = False
    """Whether the victims are the job's own pods of lower priority."""
    taken: Counter[Job] = field(default_factory=Counter)
    """How many victims each job has given so far."""


def always(*_: object) -> bool:
    return True


@lru_cache(maxsize=256)
def priority_below(priority: int) -> Callable[[Job], bool]:
    return lambda job: job.priority < priority


class VictimRule(NamedTuple):
    """Whom a plugin lets a bid take from. A victim passes all three tests: the first two only make the search cheap.

    The counts and sums of jobs and queues are without the victims so far, but for the one asked about. A test that has
    failed must not pass again after more evictions. Bids that get the very same `job` function share its answers.
    """

    queue: Callable[[Queue], bool] = always
    job: Callable[[Job], bool] = always
    task: Callable[[Task], bool] = always
    binds: bool = False
    """Whether it holds in every tier and whatever the switches say. Such a rule only refuses: it offers nobody."""
    keeps_share: Callable[[Queue], bool] = always
    """Asked once a broken gang has gone whole. If not, only the victims that are needed go."""


class Allowance(NamedTuple):
    """A budget of evictions that several pods share."""

    key: Hashable
    left: int
    """Before the present search, which does its own counting."""


class Headroom(NamedTuple):
    """What a limit of a queue leaves for its jobs and those of its descendants. It may be negative."""

    queue: Queue
    left: Mapping[str, float]
    """Only the resources that are limited."""


@dataclass(frozen=True, slots=True)
class Relief:
    """What counts towards admitting a job beside free room."""

    quota: Mapping[Queue, Resources] = field(default_factory=dict)
    """By the queue that it is charged to, the part of `claimed` that the job could take. Not summed up the tree."""
    room: Resources = field(default_factory=dict)
    """What it could take of the cluster's use and of all queues' `inqueue`."""
    past_cluster_limits: bool = False
    """Whether only a capability, and a queue that is not Open, may keep it out."""

    def __or__(self, other: "Relief") -> "Relief":
        """For two that take from different jobs."""
        room = dict(self.room)
        add(room, other.room)
        return Relief({**self.quota, **other.quota}, room, self.past_cluster_limits or other.past_cluster_limits)


NO_RELIEF = Relief()
