"""What the job controller has to know of jobs that a dispatcher places."""

from collections.abc import Sequence

from pumice.api import dispatch
from pumice.api.job import JobAction, JobPhase, JobStatus
from pumice.api.kinds import JOB
from pumice.api.objects import Key
from pumice_controllers.job.ledger import Ledger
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


def commands_to_obey(job: JobView, commands: Sequence[CommandView]) -> Sequence[CommandView]:
    if dispatch.is_copy(job.metadata):
        return [*commands, *filter(None, [carried_command(job)])]
    return [command for command in commands if command.uid in job.ledger.commands or not awaits_room(job, command)]


def awaits_room(job: JobView, command: CommandView) -> bool:
    """A suspended job has given up its share of the global queue, and is resumed only once it has that back."""
    if command.action != JobAction.RESUME_JOB or job.phase != JobPhase.ABORTED:
        return False
    placement = dispatch.placement_of(job.metadata)
    return bool(placement.member) and placement.resumes != job.status.version


def command_mark(command: CommandView) -> str:
    return f"{command.uid}/{command.key.name}/{command.action}"


def carried_command(copy: JobView) -> CommandView | None:
    """The hub's latest Command. The ledger remembers it for as long as it stays on the copy, so it acts once."""
    match copy.metadata.annotations.get(dispatch.COMMAND, "").split("/", 2):
        case [uid, name, action]:
            return CommandView(Key(copy.key.namespace, name), uid, action, JOB, copy.key, ("", 0))
    return None
