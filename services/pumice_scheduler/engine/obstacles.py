"""What keeps a job out of the cycle altogether, whatever the plugins say."""

from pumice.api import keys
from pumice_scheduler.engine.facts.shards import sharding_in
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.reasons import Code, Wait
from pumice_scheduler.engine.state import State


def obstacle(state: State, job: Job) -> Wait | None:
    if not job.key.name:
        message = "the pod has no PodGroup yet. If this lasts, its events say why, or else pumice-controllers is down"
        return Wait(message, Code.WAITING_FOR_POD_GROUP)
    if job.info is None:
        return Wait(f"PodGroup {job.key} does not exist", Code.WAITING_FOR_POD_GROUP)
    if not job.unplaced and (other := _other_scheduler(state, job)):
        return Wait(f"its pods are placed by the scheduler {other}")
    if job.queue.info is None:
        return Wait(f"queue {job.queue.name} does not exist", Code.WAITING_FOR_QUEUE)
    if job.info.priority_class and not state.priorities.readable:
        message = f"the scheduler cannot read PriorityClass {job.info.priority_class}; its /readyz says why"
        return Wait(message, Code.SCHEDULER_ERROR)
    return None if job.is_underway else trespass(job)


def _other_scheduler(state: State, job: Job) -> str | None:
    """Only the bound pods of its job are seen here, so the gang must not be mended or given back."""
    if not (job.tasks and (sharding := sharding_in(state.catalog))):
        return None
    name = next(iter(job.tasks)).info.scheduler
    return None if name in sharding.scheduler_names else name


def trespass(job: Job) -> Wait | None:
    """The limit on namespaces or on priority that the job is beyond, of its queue or of an ancestor."""
    for queue in job.queue.lineage:
        limits = queue.spec.entry.limits
        if limits.namespaces is not None and job.key.namespace not in limits.namespaces:
            message = f"queue {queue.name} takes no jobs from namespace {job.key.namespace} ({keys.ALLOWED_NAMESPACES})"
            return Wait(message, Code.WAITING_FOR_QUEUE)
        if limits.max_priority is not None and job.priority > limits.max_priority:
            limit = f"queue {queue.name} allows a priority of at most {limits.max_priority} ({keys.MAX_PRIORITY})"
            return Wait(f"{limit}, and the job has {job.priority}", Code.WAITING_FOR_QUEUE)
    return None
