"""Holds evictions to PodDisruptionBudgets.

Victims are deleted directly, so a budget's status shows an eviction only some time later. Two measures of that lag are
kept, and the larger counts: our own evictions that the status has not shown yet, and the pods that it takes for healthy
but that no longer run. The second needs no memory, so it also holds after a restart.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from pumice.api.objects import Key
from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.bids import Allowance
from pumice_scheduler.engine.facts.budgets import Budget
from pumice_scheduler.engine.inputs import PodInfo
from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.plugin import Plugin
from pumice_scheduler.engine.reasons import Change
from pumice_scheduler.engine.state import State

CATCH_UP_SECONDS = 10.0
"""A controller that has just written a status is at work, and has seen every earlier eviction this much later."""


@dataclass(slots=True)
class _Debt:
    """The evictions that a budget's status may not show yet."""

    budget: Budget
    lapses: dict[Task, float] = field(default_factory=dict)
    """By victim, oldest first. None lapses until the status is written again."""

    def review(self, budget: Budget, now: float) -> None:
        owed = [(task, lapse) for task, lapse in self.lapses.items() if task.evicted and lapse > now]
        if budget is not self.budget:
            shown = max(0, self.budget.healthy - budget.healthy, self.budget.allowed - budget.allowed)
            # The others may never show: the pod was not healthy, or another became so at the same time.
            owed = [(task, min(lapse, now + CATCH_UP_SECONDS)) for task, lapse in owed[shown:]]
        self.budget, self.lapses = budget, dict(owed)


class _Index:
    """A namespace's budgets, each under one label that it demands, so that a pod is not held against all of them."""

    def __init__(self, budgets: Iterable[Budget]) -> None:
        self._by_label: dict[tuple[str, str] | None, list[Budget]] = {}
        budgets = list(budgets)
        uses = Counter(label for budget in budgets for label in budget.selector.match_labels.items())
        for budget in budgets:
            rarest = min(budget.selector.match_labels.items(), key=uses.__getitem__, default=None)
            self._by_label.setdefault(rarest, []).append(budget)

    def charged_for(self, pod: PodInfo) -> list[Budget]:
        return [
            budget
            for label in (None, *pod.labels.items())
            for budget in self._by_label.get(label, ())
            if budget.selector.matches(pod.labels) and not (budget.is_current and pod.key.name in budget.disrupted)
        ]


class DisruptionBudgets(Plugin):
    def __init__(self, state: State, arguments: Arguments) -> None:
        super().__init__(state, arguments)
        self._shelf = state.catalog[Budget]
        self._debts: dict[Key, _Debt] = {}
        # The rest is worked out when it is first needed in a cycle.
        self._indexes: dict[str, _Index] = {}
        self._jobs: defaultdict[str, list[Job]] = defaultdict(list)
        self._running: dict[str, Counter[Key]] = {}

    def begin_cycle(self) -> None:
        for worked_out in (self._indexes, self._jobs, self._running):
            worked_out.clear()
        for key, debt in list(self._debts.items()):
            if budget := self._shelf.of(key.namespace).get(key.name):
                debt.review(budget, self.state.now)
            if not (budget and debt.lapses):
                del self._debts[key]
            elif (lapse := min(debt.lapses.values())) < math.inf:
                self.state.alarms.set(Change.PROTECTION, lapse)

    def protects(self, task: Task) -> bool:
        return not self._shelf.readable

    def allowances(self, task: Task) -> Iterable[Allowance]:
        return [Allowance(budget.key, self._left(budget)) for budget in self._charged_for(task.info)]

    def note_eviction(self, task: Task) -> None:
        for budget in self._charged_for(task.info):
            self._debts.setdefault(budget.key, _Debt(budget)).lapses[task] = math.inf
            if (running := self._running.get(budget.key.namespace)) and _runs(task.info):
                running[budget.key] -= 1

    def _charged_for(self, pod: PodInfo) -> list[Budget]:
        namespace = pod.key.namespace
        if not (budgets := self._shelf.of(namespace)):
            return []
        if namespace not in self._indexes:
            self._indexes[namespace] = _Index(budgets.values())
        return self._indexes[namespace].charged_for(pod)

    def _left(self, budget: Budget) -> int:
        if not budget.is_current or budget.allowed <= 0:
            return 0
        owed = len(debt.lapses) if (debt := self._debts.get(budget.key)) else 0
        missing = budget.healthy - self._running_in(budget.key.namespace)[budget.key]
        return max(0, budget.allowed - max(owed, missing))

    def _running_in(self, namespace: str) -> Counter[Key]:
        """By budget. It goes by the pods as they were seen, since a search may have taken some off their nodes."""
        if namespace not in self._running:
            for job in () if self._jobs else self.state.jobs.values():
                self._jobs[job.key.namespace].append(job)
            tasks = (task for job in self._jobs[namespace] for task in job.tasks)
            pods = (task.info for task in tasks if not task.evicted and _runs(task.info))
            self._running[namespace] = Counter(budget.key for pod in pods for budget in self._charged_for(pod))
        return self._running[namespace]


def _runs(pod: PodInfo) -> bool:
    return pod.phase == "Running" and not pod.deleting
