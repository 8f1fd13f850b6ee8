"""What a job must pass before its first pod is bound, beside finding room."""

from pumice_scheduler.engine.cycle import Cycle
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.reasons import Wait


def start_refusal(cycle: Cycle, job: Job, *, evicting: bool = False) -> Wait | None:
    """With `evicting`, what the job could take from others counts as free. It changes nothing."""
    return None
