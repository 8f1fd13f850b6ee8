"""Finds out by trial how many pods the nodes take, where their cards or devices decide that and not their resources."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from pumice_scheduler.engine.cycle import Cycle
from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.network.zones import Zone
from pumice_scheduler.engine.nodes import Column
from pumice_scheduler.engine.search import Aim
from pumice_scheduler.engine.shapes import Shape
from pumice_scheduler.engine.task_states import TaskState

# A pod that is tried costs up to a millisecond. Past these, the room stays an estimate.
_MOST_NODES, _MOST_PODS, _MOST_PODS_ON_A_NODE = 128, 512, 32


class Soundings:
    """Lasts for one job's attempts. A node is tried again only if it has changed."""

    def __init__(self, cycle: Cycle, tasks: Sequence[Task], *, now: bool) -> None:
        self._cycle, self._tasks, self._now = cycle, tasks, now
        self._pods_left = _MOST_PODS
        self._known: dict[Shape, dict[int, int]] = {}
        self._stamp = cycle.state.nodes.stamp

    def refine(self, shape: Shape, room: Column) -> Column:
        """`room` is an upper bound, and so is the result."""
        table, policy = self._cycle.state.nodes, self._cycle.policy
        has_ties = shape.demands and (shape.demands.affinity or shape.demands.spreads)
        if has_ties or not (shape.traits and policy.twins_interfere(shape)):
            return room
        if len(rows := np.flatnonzero(room > 1).tolist()) > _MOST_NODES:
            return room
        table.sync()
        for row in table.changed_since(self._stamp).tolist():
            for of_shape in self._known.values():
                of_shape.pop(row, None)
        known = self._known.setdefault(shape, {})
        tasks = self._pods_to_try(shape) if self._pods_left > 0 else []
        for row in rows if len(tasks) > 1 else ():
            if row not in known and self._pods_left > 0:
                known[row] = self._depth(row, tasks, int(room[row]))
        table.sync()
        self._stamp, refined = table.stamp, room.copy()
        refined[list(known)] = np.minimum(room[list(known)], list(known.values()))
        return refined

    def _pods_to_try(self, shape: Shape) -> list[Task]:
        pending = (task for task in self._tasks if task.shape is shape and task.state is TaskState.PENDING)
        return [task for task in islice(pending, _MOST_PODS_ON_A_NODE) if not self._cycle.policy.pre_filter(task)]

    def _depth(self, row: int, tasks: list[Task], most: int) -> int:
        """A node that takes all the pods may take more."""
        cycle = self._cycle
        zone = Zone(np.arange(len(cycle.state.nodes.rows)) == row, self._now)
        with cycle.trial() as trial, cycle.search.confined(zone):
            for placed, task in enumerate(tasks[:most]):
                self._pods_left -= 1
                if not cycle.search.place(trial, task, aim=Aim.TIGHTEST):
                    return max(placed, 1)
        return most
