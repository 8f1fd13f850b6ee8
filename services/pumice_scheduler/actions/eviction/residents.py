"""The pods of some queues that could be victims at all, as columns. Many bids share them within one action."""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np

from pumice_scheduler.actions.eviction.judge import Judge, Rules
from pumice_scheduler.engine.bids import always
from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.nodes import Column, Mask, Scores
from pumice_scheduler.engine.policy import Policy
from pumice_scheduler.engine.queues import Queue
from pumice_scheduler.engine.shapes import Shape
from pumice_scheduler.engine.surplus import surplus_among
from pumice_scheduler.engine.task_states import TaskState

_BOUND, _RUNNING = TaskState.BOUND, TaskState.RUNNING


def evictable(job: Job) -> list[Task]:
    """Whatever the plugins say."""
    return [
        task
        for task in job.tasks
        if (task.state is _RUNNING or task.state is _BOUND) and task.info.hints.preemptable and task.node
    ]


class Residents:
    """Jobs and pods are numbered in the order in which they go when nothing else tells them apart."""

    def __init__(self, policy: Policy, queues: Iterable[Queue]) -> None:
        self._policy = policy
        self.queues = sorted(queues, key=policy.queue_order, reverse=True)
        self.jobs: list[Job] = []
        counts = []
        for queue in self.queues:
            holders = [job for job in queue.jobs if job.committed and job.spec.preemptable is not False]
            self.jobs += sorted(holders, key=lambda job: -job.spec.created)  # the youngest has done the least work
            counts.append(len(holders))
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
        return Pods(self._policy, self.jobs)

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
    def __init__(self, policy: Policy, jobs: list[Job]) -> None:
        self.tasks: list[Task] = []
        sizes, spares = [], []
        for job in jobs:
            tasks = evictable(job)
            spare = 0 if len(tasks) == len(job.tasks) == job.spec.min_member else len(surplus_among(job, tasks))
            if len(tasks) > 1 and (spare or len({task.info.priority for task in tasks}) > 1):
                tasks.sort(key=policy.task_order)
            self.tasks += reversed(tasks)
            sizes.append(len(tasks))
            spares.append(spare)
        self.size_of_job: Column = np.array(sizes, np.int64)
        self.spare_of_job: Column = np.array(spares, np.int64)
        """How many pods it can lose without breaking."""
        self.priority_of_job: Column = np.array([job.priority for job in jobs], np.int64)
        self.starts: list[int] = [0, *np.cumsum(self.size_of_job).tolist()]
        self.job_of: Column = np.repeat(np.arange(len(jobs)), self.size_of_job)
        self.row_of: Column = np.array([task.node.row for task in self.tasks if task.node], np.int64)
        self.number = dict(zip(self.tasks, range(len(self.tasks)), strict=True))
        self.present: Mask = np.ones(len(self.tasks), np.bool_)
        shapes = [task.shape for task in self.tasks]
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
