"""When the pods that hold room will have ended."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import NamedTuple

from pumice_scheduler.engine.bookings import free_room
from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.nodes import Node
from pumice_scheduler.engine.resources import Resources, Tally, add, excess
from pumice_scheduler.engine.run_times import UNKNOWN, estimate, time_limit
from pumice_scheduler.engine.shapes import Shape
from pumice_scheduler.engine.state import State
from pumice_scheduler.engine.task_states import TaskState

# The owners of pods that are meant to stay, whatever they declare. A node owns its static pods.
_SERVICES = frozenset(("ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Node"))


class Prospect(IntEnum):
    """Best first."""

    IN_TIME = auto()
    UNDECLARED = auto()
    TOO_LATE = auto()
    """Declared to end after the reservation has lapsed. A pod that may end at any moment is the better bet."""


class Ending(NamedTuple):
    prospect: Prospect
    at: float
    requests: Resources


class Delay(NamedTuple):
    """What must be waited for until some room is free. Less is better."""

    prospect: Prospect
    undeclared: int
    """How many of the pods that must end have not said when."""
    until: float


NO_DELAY = Delay(Prospect.IN_TIME, 0, 0.0)


def delay_for(short: Resources, endings: Iterable[Ending]) -> Delay | None:
    """Until this much more is free, given the endings soonest first. None if it never is."""
    prospect, undeclared, until = NO_DELAY
    for ending in endings:
        if not short:
            break
        if (still_short := excess(short, ending.requests)) != short:
            short, prospect, until = still_short, ending.prospect, max(until, ending.at)
            undeclared += ending.at == UNKNOWN
    return None if short else Delay(prospect, undeclared, until)


@dataclass(slots=True)
class Outlook:
    """Of one node."""

    free: Resources
    endings: list[Ending]
    _first_pods: dict[Shape, Delay | None] = field(default_factory=dict)

    def delay(self, needs: Resources) -> Delay | None:
        return delay_for(excess(needs, self.free), self.endings)

    def delay_of_one(self, shape: Shape) -> Delay | None:
        if shape not in self._first_pods:
            self._first_pods[shape] = self.delay(shape.requests)
        return self._first_pods[shape]

    def free_in_the_end(self) -> Tally:
        free = dict(self.free)
        for ending in self.endings:
            add(free, ending.requests)
        return free


class Forecast:
    """It serves one reservation, and is kept current at the cost of the nodes that changed."""

    def __init__(self, state: State, lapses_at: float) -> None:
        self._state, self.lapses_at = state, lapses_at
        self._outlooks: dict[Node, Outlook] = {}
        self._has_a_finishing_pod: dict[Job, bool] = {}
        self._stamp = state.nodes.stamp
        self._good_until = UNKNOWN
        """The first of the declared ends that were counted on."""

    def refresh(self, changed: Iterable[Job]) -> None:
        table = self._state.nodes
        table.sync()
        stale = [table.rows[row] for row in table.changed_since(self._stamp).tolist()]
        self._stamp = table.stamp
        for job in changed:
            self._has_a_finishing_pod.pop(job, None)
            stale += [task.node for task in job.tasks]
        if self._state.now > self._good_until:
            firsts = {node: _first_end(outlook) for node, outlook in self._outlooks.items()}
            stale += [node for node, first in firsts.items() if first < self._state.now]
            self._good_until = min((first for first in firsts.values() if first >= self._state.now), default=UNKNOWN)
        for node in filter(None, stale):
            self._outlooks.pop(node, None)

    def of(self, node: Node) -> Outlook:
        """Ask before a trial puts anything on the node."""
        if (outlook := self._outlooks.get(node)) is None:
            outlook = self._outlooks[node] = Outlook(free_room(node), self.endings(node.tasks))
            self._good_until = min(self._good_until, _first_end(outlook))
        return outlook

    def cluster_room(self) -> Tally:
        """What all nodes have free once every pod has ended that can."""
        room: Tally = {}
        for node in filter(None, self._state.nodes.view()):
            add(room, excess(self.of(node).free_in_the_end(), {}))
        return room

    def endings(self, tasks: Iterable[Task]) -> list[Ending]:
        """Of those that are not leaving already and can end, soonest first."""
        ends = ((self.end_of(task), task) for task in tasks if task.state is not TaskState.RELEASING)
        return self.in_order((end, task.shape.requests) for end, task in ends if end is not None)

    def in_order(self, ends: Iterable[tuple[float, Resources]]) -> list[Ending]:
        endings = [Ending(self._prospect(end), end, requests) for end, requests in ends]
        return sorted(endings, key=lambda ending: (ending.prospect, ending.at))

    def end_of(self, task: Task) -> float | None:
        """None if it is not going to end. UNKNOWN if it has not said when, or has overrun what it said."""
        info, now = task.info, self._state.now
        if info.controller in _SERVICES:
            return None
        began = (info.scheduled or info.created) if info.node else now
        ends = [began + seconds for seconds in (estimate(task.job), time_limit(task)) if seconds != UNKNOWN]
        if ends or not info.hints.restarts_always or self._ends_with_its_job(task.job):
            return min((end for end in ends if end >= now), default=UNKNOWN)
        return None

    def _ends_with_its_job(self, job: Job) -> bool:
        """As do parameter servers and MPI workers, which are removed once the pods that do the work have finished."""
        if job.info is None:
            return False
        if job not in self._has_a_finishing_pod:
            members = (task for task in job.tasks if task.node or task.state is TaskState.PENDING)
            self._has_a_finishing_pod[job] = any(not task.info.hints.restarts_always for task in members)
        return self._has_a_finishing_pod[job]

    def _prospect(self, end: float) -> Prospect:
        if end == UNKNOWN:
            return Prospect.UNDECLARED
        return Prospect.IN_TIME if end <= self.lapses_at else Prospect.TOO_LATE


def _first_end(outlook: Outlook) -> float:
    return min((ending.at for ending in outlook.endings), default=UNKNOWN)
