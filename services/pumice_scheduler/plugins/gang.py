from collections.abc import Iterable

from pumice_scheduler.engine.decisions import Sample
from pumice_scheduler.engine.jobs import READY, UNPLACED, Job, TaskState
from pumice_scheduler.engine.plugin import Plugin, SortKey, Vote
from pumice_scheduler.engine.reasons import Wait

_READY_SOON = READY | {TaskState.PIPELINED}
_VIABLE = READY | UNPLACED
_NOT_ENOUGH = Wait("too few of its pods have room")


class Gang(Plugin):
    """Starts a job's minimum of pods together or not at all."""

    def job_valid(self, job: Job) -> Wait | None:
        if not (lack := _first_lack(job, _VIABLE)):
            return None
        role, minimum = lack
        pods = "pods" if role is None else f"pods of role {role}"
        gated = job.count(TaskState.GATED, role)
        message = f"the gang needs {minimum} {pods} and has {job.count(_VIABLE, role)} that can run"
        return Wait(f"{message}; {gated} more have scheduling gates" if gated else message)

    def job_ready(self, job: Job) -> bool:
        return not _first_lack(job, READY)

    def job_pipelined(self, job: Job) -> Vote | Wait:
        return _NOT_ENOUGH if _first_lack(job, _READY_SOON) else Vote.PERMIT

    def job_order(self, job: Job) -> SortKey:
        # False sorts first, so gangs get their minimum before others grow beyond theirs.
        return job.count(READY) >= job.spec.min_member

    def job_samples(self, job: Job) -> Iterable[Sample]:
        if job.tasks:
            yield Sample("unschedule_task_count", max(0, job.spec.min_member - job.count(READY)))


def _first_lack(job: Job, states: frozenset[TaskState]) -> tuple[str | None, int] | None:
    """The first minimum that the tasks in these states do not reach, with its role (None for the whole job)."""
    if job.count(states) < job.spec.min_member:
        return None, job.spec.min_member
    role = job.short_role(states)
    return None if role is None else (role, job.spec.role_minimums[role])
