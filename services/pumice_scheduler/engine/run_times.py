"""How long jobs and pods have declared that they will run."""

import math
from functools import lru_cache

from pumice.api import keys
from pumice.api.run_time import parse_run_time
from pumice_scheduler.engine.jobs import Job, Task

UNKNOWN = math.inf


def estimate(job: Job) -> float:
    """Seconds, or UNKNOWN."""
    text = job.info.hints.get(keys.RUNNING_ESTIMATE) if job.info else None
    return _seconds(text) if text else UNKNOWN


def time_limit(task: Task) -> float:
    return task.info.hints.active_deadline or UNKNOWN


@lru_cache(maxsize=1024)
def _seconds(text: str) -> float:
    try:
        return parse_run_time(text)
    except ValueError:
        return UNKNOWN
