"""Each job's pods that could be victims at all. It is kept between cycles: a walk over all pods is slow."""

from typing import NamedTuple

from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.nodes import Node
from pumice_scheduler.engine.policy import Policy
from pumice_scheduler.engine.queues import Queue
from pumice_scheduler.engine.shapes import Shape
from pumice_scheduler.engine.state import State
from pumice_scheduler.engine.surplus import surplus_among
from pumice_scheduler.engine.task_states import TaskState

_BOUND, _RUNNING = TaskState.BOUND, TaskState.RUNNING


def is_evictable(task: Task) -> bool:
    """Whatever the plugins say."""
    return (task.state is _RUNNING or task.state is _BOUND) and task.info.hints.preemptable and task.node is not None


class Holder(NamedTuple):
    job: Job
    created: float
    priority: int
    spare: int
    """How many pods it can lose without breaking."""
    tasks: list[Task]
    """In the order in which they go."""
    nodes: list[Node]
    shapes: list[Shape]


class Roster:
    def __init__(self, state: State, policy: Policy) -> None:
        self._policy, self._tracker = policy, state.track()
        self._by_queue: dict[Queue, dict[Job, Holder]] = {}
        self._queue_of: dict[Job, Queue] = {}

    def of(self, queue: Queue) -> list[Holder]:
        self.catch_up()
        return list(self._by_queue.get(queue, {}).values())

    def catch_up(self) -> None:
        """Not while a trial has pods off their nodes."""
        for job in self._tracker.take_jobs():
            if queue := self._queue_of.pop(job, None):
                del self._by_queue[queue][job]
                if not self._by_queue[queue]:
                    del self._by_queue[queue]
            if job.committed and job.info and job.info.preemptable is not False:
                self._queue_of[job] = job.queue
                self._by_queue.setdefault(job.queue, {})[job] = self._holder(job)

    def _holder(self, job: Job) -> Holder:
        tasks = list(filter(is_evictable, job.tasks))
        spare = 0 if len(tasks) == len(job.tasks) == job.spec.min_member else len(surplus_among(job, tasks))
        if len(tasks) > 1 and (spare or len({task.info.priority for task in tasks}) > 1):
            tasks.sort(key=self._policy.task_order)
        tasks.reverse()
        nodes = [task.node for task in tasks if task.node]
        return Holder(job, job.spec.created, job.priority, spare, tasks, nodes, [task.shape for task in tasks])
