"""Takes the pods off the nodes whose window has closed."""

import math
from collections import Counter

import numpy as np

from pumice.api.keys import REVOCABLE_ZONE
from pumice_scheduler.engine.cycle import Action, Cycle
from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.node_labels import labelled
from pumice_scheduler.engine.reasons import Change
from pumice_scheduler.engine.shuffling import shuffle_out
from pumice_scheduler.engine.state import State
from pumice_scheduler.engine.task_states import TaskState
from pumice_scheduler.plugins.tdm.budgets import may_lose_another
from pumice_scheduler.plugins.tdm.windows import Timetable


class Clearing(Action):
    """Rounds of evictions, a period apart. After one that evicts nobody it waits for something to change."""

    def __init__(self, state: State, timetable: Timetable, period: float) -> None:
        self._state, self._timetable, self._period = state, timetable, period
        self._tracker = state.track()
        self._closed: list[str] = []
        self._has_news = False
        self._next_round = -math.inf
        self._is_new = True

    def run(self, cycle: Cycle) -> None:
        self._take_news()
        now = self._state.now
        if self._has_news and now >= self._next_round:
            self._has_news = self._round(cycle)
            self._next_round = now + (self._period if self._has_news else min(self._period, self._state.retry_seconds))
        if self._has_news:
            self._state.alarms.set(Change.CYCLE, self._next_round)
        self._is_new = False

    def _take_news(self) -> None:
        tracker, closed = self._tracker, self._timetable.closed
        changed = tracker.jobs or tracker.changes & (Change.NODES | Change.PROTECTION) or closed != self._closed
        self._has_news = bool(closed and (changed or self._has_news))
        self._closed, tracker.jobs, tracker.changes = closed, {}, Change.NONE

    def _round(self, cycle: Cycle) -> bool:
        """Returns whether it has used up the period."""
        zone_of = self._overstayers()
        if self._is_new and any(task.state is TaskState.RELEASING for task in zone_of):
            return True  # the last round may have been just before a restart
        taken: Counter[Job] = Counter()
        for task in sorted(zone_of, key=cycle.policy.task_order, reverse=True):
            zone = zone_of[task]
            detail = f"its node is in the revocable zone {zone}, which is open {self._timetable.windows[zone].text}"
            if may_lose_another(task.job, taken[task.job]) and shuffle_out(cycle, task, detail):
                taken[task.job] += 1
        return bool(taken)

    def _overstayers(self) -> dict[Task, str]:
        """The preemptable pods on closed nodes, each with its zone."""
        table = self._state.nodes
        rows = np.flatnonzero(labelled(table.view(), REVOCABLE_ZONE, self._closed))
        return {
            task: node.info.labels[REVOCABLE_ZONE]
            for node in table.view(rows)
            if node and node.info
            for task in node.tasks
            if task.info.node and task.info.hints.preemptable and task.job.info
        }
