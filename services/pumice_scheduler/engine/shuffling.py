"""Evictions that no job asks for."""

from pumice_scheduler.engine.cycle import Cycle
from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.task_states import TaskState


def shuffle_out(cycle: Cycle, task: Task, detail: str) -> bool:
    """Evict a pod if it runs, has a PodGroup, and is neither protected nor under a budget that is spent."""
    if task.state is not TaskState.RUNNING or task.job.info is None or cycle.policy.protects(task):
        return False
    if any(allowance.left <= 0 for allowance in cycle.policy.allowances(task)):
        return False
    cycle.evict(task, "shuffle", detail)
    return True
