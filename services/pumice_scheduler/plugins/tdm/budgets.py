"""How many pods a job may lose, by its PodGroup's `jdb` annotations."""

import re

from pumice.api import keys
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.task_states import TaskState

_AMOUNT = re.compile(r"([0-9]{1,10})(%?)")
_RUNNING_OR_FINISHED = frozenset((TaskState.RUNNING, TaskState.SUCCEEDED, TaskState.FAILED))


def may_lose_another(job: Job, taken: int, default: int = 1) -> bool:
    """`taken` pods have gone in this round, and the job no longer counts them as running."""
    if (least := _pods(job, keys.JDB_MIN_AVAILABLE)) is not None:
        return job.count(TaskState.RUNNING) > least
    if (most := _pods(job, keys.JDB_MAX_UNAVAILABLE)) is not None:
        return len(job.tasks) - job.count(_RUNNING_OR_FINISHED) < most
    return taken < default


def _pods(job: Job, annotation: str) -> int | None:
    """A percentage is rounded up. None if the annotation is absent or garbled."""
    if not (match := _AMOUNT.fullmatch(job.spec.hints.get(annotation, ""))):
        return None
    return -(-int(match[1]) * len(job.tasks) // 100) if match[2] else int(match[1])
