"""One node's CPUs: the exporter's last report, and the pods that have come and gone since.

A report says which CPUs are taken but not by whom, and lags. So each pod is matched with CPUs that the report shows as
taken, and until then holds those that the kubelet is expected to give it.
"""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from pumice_scheduler.engine.facts.numa import Cpus, NumaReport
from pumice_scheduler.engine.grants import Grant
from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.nodes import Node
from pumice_scheduler.engine.task_states import TaskState
from pumice_scheduler.plugins.numa.cpus import BEST_EFFORT, assign, reserved_cpus, take
from pumice_scheduler.plugins.numa.needs import need_of

REPORT_LAG_SECONDS = 60.0
"""A report that has stood for this long after a pod came or went is taken to be right about it."""


@dataclass(frozen=True, slots=True)
class CpuGrant(Grant):
    cpus: Cpus


class Room(NamedTuple):
    """Free CPUs. Each set includes those before it."""

    reported: Cpus
    """By the report, less what pods have taken since."""
    likely: Cpus
    """With those of pods that have ended since, which the kubelet already gives out again."""
    later: Cpus
    """With those of pods that are leaving."""


class Ledger:
    def __init__(self, report: NumaReport) -> None:
        self.report = report
        self.due: float | None = None
        """When time alone calls for the next review."""
        self._reviewed: NumaReport | None = None
        self._shown: dict[Task, Cpus] = {}
        """The pods that the report includes."""
        self._expected: dict[Task, Cpus] = {}
        self._vacated: Cpus = 0
        """Taken, says the report, but their pods have ended."""
        self._vacated_at = 0.0
        self._since: dict[Task, float] = {}
        """When each expected pod was first seen bound."""

    def room(self, node: Node, without: Container[Task] = ()) -> Room:
        """It follows a trial: `without` are more pods to count as leaving."""
        vacated, leaving, staying = self._vacated, 0, 0
        for task, cpus in self._shown.items():
            if task.node is not node:
                vacated |= cpus
        for task in node.tasks:
            if task.state is TaskState.RELEASING or task in without:
                leaving |= self.held_by(task)
            else:
                staying |= self.held_by(task)
        free, held = self._free(self.report), staying | leaving
        return Room(free & ~held, (free | vacated) & ~held, (free | vacated | leaving) & ~staying)

    def held_by(self, task: Task) -> Cpus:
        if cpus := self._shown.get(task) or self._expected.get(task):
            return cpus
        grant = task.grant(CpuGrant) if task.granted.grants else None
        return grant.cpus if grant else 0

    def review(self, node: Node, now: float) -> None:
        """Call it between cycles, when the node's pods or the report have changed, or it is `due`."""
        old, report = self._reviewed, self.report
        taken, self._reviewed = self._taken(report), report
        sizes = dict(_with_own_cpus(node))
        self._forget_the_departed(sizes, taken, now)
        unclaimed = taken & ~_union(self._shown)
        has_news = old is not None and taken != self._taken(old)
        news = unclaimed & (self._vacated | ~self._taken(old)) if old and has_news else 0
        self._since = {task: self._since.get(task, now) for task in sizes if task.is_bound and task not in self._shown}

        def candidates(task: Task) -> Cpus:
            if task not in self._since:
                return news  # the report may have overtaken the watch of pods
            is_older = old is None and task.info.scheduled < report.written
            return unclaimed if is_older or now >= self._since[task] + REPORT_LAG_SECONDS else news

        self._match(sizes, {task: candidates(task) for task in sizes if task not in self._shown})
        self._vacated &= ~_union(self._shown)
        self._expect(sizes)
        # Nothing is due unless some CPUs are taken that no pod accounts for.
        starts = [since for task, since in self._since.items() if task not in self._shown]
        starts = [*starts, *([self._vacated_at] if self._vacated else [])] if taken & ~_union(self._shown) else []
        self.due = min((due for start in starts if (due := start + REPORT_LAG_SECONDS) > now), default=None)

    def _forget_the_departed(self, present: Container[Task], taken: Cpus, now: float) -> None:
        if now >= self._vacated_at + REPORT_LAG_SECONDS:
            self._vacated = 0
        for task, cpus in list(self._shown.items()):
            if task not in present or cpus & ~taken:
                self._expected[task] = self._shown.pop(task)
                self._vacated, self._vacated_at = self._vacated | cpus, now
        self._vacated &= taken

    def _match(self, sizes: dict[Task, tuple[int, ...]], candidates: dict[Task, Cpus]) -> None:
        """First the pods that got what was expected, then the others in the order in which they came."""
        matched = 0
        for task, cpus in candidates.items():
            if (held := self.held_by(task)).bit_count() == sum(sizes[task]) and not held & ~(cpus & ~matched):
                self._shown[task] = held
                matched |= held
        for task, cpus in candidates.items():
            left = cpus & ~matched
            if task in self._since and task not in self._shown and left.bit_count() >= sum(sizes[task]):
                self._shown[task] = self._guess(left, sizes[task])
                matched |= self._shown[task]

    def _expect(self, sizes: dict[Task, tuple[int, ...]]) -> None:
        """The pods that the report lacks keep their CPUs, unless it shows that others have got them."""
        free, expected = self._free(self.report) | self._vacated, {}
        lacking = [task for task in sizes if task not in self._shown]
        for task in lacking:
            if (held := self.held_by(task)).bit_count() == sum(sizes[task]) and not held & ~free:
                expected[task], free = held, free & ~held
        for task in lacking:
            if task not in expected:
                expected[task] = self._guess(free, sizes[task])
                free &= ~expected[task]
        self._expected = expected

    def _guess(self, free: Cpus, sizes: tuple[int, ...]) -> Cpus:
        """For a pod that is on the node, whether or not it should have been admitted."""
        for policy in (self.report.policy, BEST_EFFORT):
            if (assignment := assign(self.report.layout, policy, free, sizes)).refused is None:
                return assignment.cpus
        return take(self.report.layout, free, sum(sizes))

    @staticmethod
    def _free(report: NumaReport) -> Cpus:
        return (report.allocatable or 0) & ~reserved_cpus(report.layout, report.reserved)

    @staticmethod
    def _taken(report: NumaReport) -> Cpus:
        return report.layout.cpus & ~(report.allocatable or 0) & ~reserved_cpus(report.layout, report.reserved)


def _with_own_cpus(node: Node) -> Iterator[tuple[Task, tuple[int, ...]]]:
    """In the order in which they were bound, as far as it is known."""
    for task in sorted(node.tasks, key=lambda task: (not task.is_bound, task.info.scheduled, task.info.created)):
        if (need := need_of(task.info)) and need.sizes:
            yield task, need.sizes


def _union(by_task: dict[Task, Cpus]) -> Cpus:
    return sum(by_task.values())  # no two share a CPU
