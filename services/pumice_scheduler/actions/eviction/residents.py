"""The pods of some queues that could be victims at all, as columns. Many bids share them within one action."""

from collections.abc import Callable, Iterable
from functools import cached_property
from operator import attrgetter

import numpy as np

from pumice_scheduler.actions.eviction.judge import Judge, Rules
from pumice_scheduler.actions.eviction.roster import Holder, Roster
from pumice_scheduler.engine.bids import always
from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.nodes import Column, Mask, Scores
from pumice_scheduler.engine.policy import Policy
from pumice_scheduler.engine.queues import Queue
from pumice_scheduler.engine.shapes import Shape

_YOUTH = attrgetter("created")


class Residents:
    """Jobs and pods are numbered in the order in which they go when nothing else tells them apart."""

    def __init__(self, policy: Policy, roster: Roster, queues: Iterable[Queue]) -> None:
        self.queues = sorted(queues, key=policy.queue_order, reverse=True)
        self._holders: list[Holder] = []
        counts = []
        for queue in self.queues:
            holders = roster.of(queue)
            self._holders += sorted(holders, key=_YOUTH, reverse=True)  # the youngest has done the least work
            counts.append(len(holders))
        self.jobs = [holder.job for holder in self._holders]
        self.queue_of: Column = np.repeat(np.arange(len(counts)), counts)
        self._passing: dict[Callable[[Job], bool], Mask] = {}

    def offered(self, judge: Judge) -> Mask:
        """The jobs of which some pod may be allowed."""
        offered = np.zeros(len(self.jobs), np.bool_)
        for tier in judge.tiers:
            offered |= self._passing_all([*tier, *judge.binding])
        return offered

    def only(self, job: Job) -> Mask:
        mask = np.zeros(len(self.jobs), np.bool_)
        if job.committed and job in self.jobs:
            mask[self.jobs.index(job)] = True
        return mask

    @cached_property
    def pods(self) -> "Pods":
        return Pods(self._holders)

    def forget(self, victims: Iterable[Task]) -> None:
        if "pods" in vars(self):
            self.pods.forget(victims)

    def _passing_all(self, rules: Rules) -> Mask:
        passing: Mask = np.array([all(rule.queue(each) for rule in rules) for each in self.queues], np.bool_)
        passing = passing[self.queue_of]
        for test in (rule.job for rule in rules if rule.job is not always):
            if not passing.any():
                break
            if test not in self._passing:
                self._passing[test] = np.fromiter(map(test, self.jobs), np.bool_, len(self.jobs))
            passing &= self._passing[test]
        return passing


class Pods:
    def __init__(self, holders: list[Holder]) -> None:
        self.tasks = [task for holder in holders for task in holder.tasks]
        self.size_of_job: Column = np.array([len(holder.tasks) for holder in holders], np.int64)
        self.spare_of_job: Column = np.array([holder.spare for holder in holders], np.int64)
        self.priority_of_job: Column = np.array([holder.priority for holder in holders], np.int64)
        self.starts: list[int] = [0, *np.cumsum(self.size_of_job).tolist()]
        self.job_of: Column = np.repeat(np.arange(len(holders)), self.size_of_job)
        self.row_of: Column = np.array([node.row for holder in holders for node in holder.nodes], np.int64)
        self.number = dict(zip(self.tasks, range(len(self.tasks)), strict=True))
        self.present: Mask = np.ones(len(self.tasks), np.bool_)
        shapes = [shape for holder in holders for shape in holder.shapes]
        self._shapes: dict[Shape, int] = {shape: index for index, shape in enumerate(dict.fromkeys(shapes))}
        self._shape_of: Column = np.fromiter(map(self._shapes.__getitem__, shapes), np.int64, len(shapes))
        self._requests: dict[str, Scores] = {}

    def of_job(self, job: int) -> slice:
        return slice(self.starts[job], self.starts[job + 1])

    def request(self, name: str) -> Scores:
        if name not in self._requests:
            self._requests[name] = np.array([float(each.requests.get(name, 0)) for each in self._shapes])[
                self._shape_of
            ]
        return self._requests[name]

    def forget(self, victims: Iterable[Task]) -> None:
        gone = [self.number[task] for task in victims if task in self.number]
        self.present[gone] = False
        # Each has either spent its surplus or has nothing more to lose. A sweep finds out which.
        self.spare_of_job[self.job_of[gone]] = self.size_of_job[self.job_of[gone]]
