"""By how much the vGPU pods of each queue hold more than they request: a request is for one card, or for none."""

from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.queues import Queue
from pumice_scheduler.engine.resources import Resources, Tally, add
from pumice_scheduler.engine.state import State


class QueueTotals:
    def __init__(self, state: State) -> None:
        self._tracker = state.track()
        self._of_task: dict[Task, Resources] = {}
        self._of_job: dict[Job, Tally] = {}
        self._filed: dict[Job, tuple[Queue, Resources]] = {}
        self._of_queue: dict[Queue, Tally] = {}

    def enter(self, task: Task, held: Resources) -> None:
        self._of_task[task] = {name: amount - task.shape.requests.get(name, 0) for name, amount in held.items()}
        self._count(task.job, self._of_task[task], 1)

    def withdraw(self, task: Task) -> None:
        if difference := self._of_task.pop(task, None):
            self._count(task.job, difference, -1)

    def settle(self) -> None:
        """A job may get its queue after its pods are known, or change it."""
        for job in self._tracker.take_jobs():
            if filed := self._filed.pop(job, None):
                self._charge(*filed, -1)
            if job.in_queue and job in self._of_job:
                self._filed[job] = job.in_queue, dict(self._of_job[job])
                self._charge(*self._filed[job], 1)

    def allocated(self, queue: Queue) -> Resources:
        """With its descendants. Only the entries that differ from the requests."""
        self.settle()
        difference: Tally = {}
        for each, amounts in self._of_queue.items():
            if queue in each.lineage:
                add(difference, amounts)
        return {name: max(0, queue.subtree.allocated.get(name, 0) + amount) for name, amount in difference.items()}

    def _count(self, job: Job, difference: Resources, times: int) -> None:
        add(self._of_job.setdefault(job, {}), difference, times)
        if not self._of_job[job]:
            del self._of_job[job]
        self._tracker.jobs[job] = None

    def _charge(self, queue: Queue, difference: Resources, times: int) -> None:
        add(self._of_queue.setdefault(queue, {}), difference, times)
        if not self._of_queue[queue]:
            del self._of_queue[queue]
