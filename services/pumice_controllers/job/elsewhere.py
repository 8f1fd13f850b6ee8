"""What the job controller has to know of jobs that a dispatcher places."""

from collections.abc import Sequence
from dataclasses import replace

from pumice.api import dispatch
from pumice.api.job import JobAction, JobPhase, JobStatus
from pumice.api.kinds import JOB
from pumice.api.objects import Key
from pumice_controllers.job.ledger import Ledger
from pumice_controllers.job.phases import SUSPENDED
from pumice_controllers.job.plan import Plan
from pumice_controllers.job.status import job_status
from pumice_controllers.job.views import Cause, JobView
from pumice_controllers.views import CommandView

_UNCLAIMED = Cause(
    dispatch.WAITING_FOR_DISPATCHER, "the job is marked for dispatch, and no pumice-dispatcher has looked at it yet"
)
_HELD = Cause(dispatch.WAITING_FOR_DISPATCHER, "the job is a copy, and the hub's dispatcher has not let it start yet")


def status_without_pods(job: JobView, phase: JobPhase, cause: Cause, now: float) -> JobStatus:
    return job_status(job, Plan(phase, job.status.version, job.status.retry_count, cause, Ledger()), cause, now)


def status_while_unclaimed(job: JobView, now: float) -> JobStatus:
    return status_without_pods(job, JobPhase.PENDING, _HELD if dispatch.is_copy(job.metadata) else _UNCLAIMED, now)


def as_granted(job: JobView) -> JobView:
    """Without the replicas that were added after it was placed, until the global queue has room for them."""
    granted = dispatch.placement_of(job.metadata).replicas if dispatch.PLACEMENT in job.metadata.annotations else ()
    if all(task.replicas <= most for task, most in zip(job.spec.tasks, granted, strict=False)):
        return job
    tasks = tuple(
        task.model_copy(update={"replicas": most, "min_available": min(task.min_available or 0, most)})
        if task.replicas > most
        else task
        for task, most in zip(job.spec.tasks, granted, strict=False)
    )
    gang = min(job.spec.min_available, sum(task.replicas for task in tasks))
    return replace(job, spec=job.spec.model_copy(update={"tasks": tasks, "min_available": gang}))


def commands_to_obey(job: JobView, commands: Sequence[CommandView]) -> Sequence[CommandView]:
    if dispatch.is_copy(job.metadata):
        return [*commands, *filter(None, [carried_command(job)])]
    # Only an end for good may overtake a resume that waits. A suspend would be ignored, and the job then run.
    due, blocked = [], False
    for command in commands:
        blocked = blocked or (command.uid not in job.ledger.commands and awaits_room(job, command))
        if not blocked or command.action == JobAction.TERMINATE_JOB or command.uid in job.ledger.commands:
            due.append(command)
    return due


def awaits_room(job: JobView, command: CommandView) -> bool:
    """A suspended job has given up its share of the global queue, and is resumed only once it has that back."""
    if command.action != JobAction.RESUME_JOB or job.phase not in SUSPENDED:
        return False
    placement = dispatch.placement_of(job.metadata)
    return bool(placement.member) and (job.phase, placement.resumes) != (JobPhase.ABORTED, job.status.version)


def command_mark(command: CommandView) -> str:
    return f"{command.uid}/{command.key.name}/{command.action}"


def carried_command(copy: JobView) -> CommandView | None:
    """The hub's latest Command. The ledger remembers it for as long as it stays on the copy, so it acts once."""
    match copy.metadata.annotations.get(dispatch.COMMAND, "").split("/", 2):
        case [uid, name, action]:
            return CommandView(Key(copy.key.namespace, name), uid, action, JOB, copy.key, ("", 0))
    return None
