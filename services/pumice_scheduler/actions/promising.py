"""Keeps the queues' promises in step with the pods. A new leader reads them off the pods' annotations."""

from collections.abc import Iterable

from pumice.api.objects import parse_time
from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.promises import Promise
from pumice_scheduler.engine.queues import Queue
from pumice_scheduler.engine.reasons import Change
from pumice_scheduler.engine.state import State
from pumice_scheduler.engine.task_states import UNPLACED, TaskState


class Promises:
    def __init__(self, state: State, timeout: float) -> None:
        self._state, self._timeout = state, timeout
        self._tracker = state.track()
        self._revision = state.queues.revision
        self._by_job: dict[Job, tuple[Queue, list[Task]]] = {}
        for queue in state.queues.by_name.values():  # those of the last configuration
            queue.promises.clear()
            queue.promised.clear()

    def review(self) -> None:
        jobs = self._tracker.take_jobs()
        if self._revision != self._state.queues.revision:
            self._revision = self._state.queues.revision
            jobs += self._by_job
        # All are withdrawn first, since a pod may have moved from one job to another.
        for job, old in [(job, self._withdraw(job)) for job in dict.fromkeys(jobs)]:
            for task in job.tasks if job.info and (old or job.unplaced) else ():
                if (since := self._since(task, old.get(task))) and since + self._timeout > self._state.now:
                    self._promise(task, since)
                    old.pop(task, None)
            if any(task.node is None for task in old):
                self._state.announce(Change.QUEUES)

    def make(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            self._promise(task, self._state.now)

    def _since(self, task: Task, known: float | None) -> float | None:
        """When the pod's promise began, if it is to have one."""
        if task.state is TaskState.GATED:
            return known  # the patch is on its way
        if task.state not in UNPLACED or not task.info.hints.wants_queue_gate:
            return None
        try:
            lifted = parse_time(task.info.hints.queue_gate_lifted)
        except ValueError:
            lifted = None
        # Clocks may differ a little between leaders. A time far ahead is not ours, and would never run out.
        if lifted is not None and lifted <= self._state.now + self._timeout:
            return known or lifted
        return known or (task.info.created if task.job.admitted else None)

    def _promise(self, task: Task, since: float) -> None:
        job, queue = task.job, task.job.queue
        promise = queue.promises[task] = Promise(queue.lineage, job.priority, task.shape.requests, since)
        promise.set_outstanding(task.node is None)
        self._by_job.setdefault(job, (queue, []))[1].append(task)
        self._state.timers.set(job, since + self._timeout)

    def _withdraw(self, job: Job) -> dict[Task, float]:
        if job not in self._by_job:
            return {}
        queue, tasks = self._by_job.pop(job)
        promises = {task: queue.promises.pop(task) for task in tasks}
        for promise in promises.values():
            promise.set_outstanding(False)
        return {task: promise.since for task, promise in promises.items()}
