"""Looks after jobs that have no member: it says why they wait, and carries out their Commands."""

import time

from pumice.api.dispatch import is_dispatched, member_of
from pumice.api.job import JobAction, JobEvent, JobPhase
from pumice.api.kinds import JOB
from pumice.api.objects import Key
from pumice.kube.store import Entry
from pumice.runtime.controller import Controller, Result
from pumice_controllers.commands import CommandInbox
from pumice_controllers.dispatcher.demand import ENDED
from pumice_controllers.dispatcher.hub import Hub, is_news
from pumice_controllers.dispatcher.placer import Placer
from pumice_controllers.job.elsewhere import status_without_pods
from pumice_controllers.job.views import Cause, JobView
from pumice_controllers.views import CommandView

_QUEUED = Cause("WaitingForTurn", "the job is in the global queue")
_AT_ONCE = {
    JobPhase.ABORTING: JobPhase.ABORTED,
    JobPhase.TERMINATING: JobPhase.TERMINATED,
    JobPhase.COMPLETING: JobPhase.COMPLETED,
}
_OUTCOMES: dict[tuple[JobPhase, str], JobPhase] = {
    (JobPhase.PENDING, JobAction.ABORT_JOB): JobPhase.ABORTED,
    (JobPhase.PENDING, JobAction.TERMINATE_JOB): JobPhase.TERMINATED,
    (JobPhase.PENDING, JobAction.COMPLETE_JOB): JobPhase.COMPLETED,
    (JobPhase.ABORTED, JobAction.RESUME_JOB): JobPhase.PENDING,
    (JobPhase.ABORTED, JobAction.TERMINATE_JOB): JobPhase.TERMINATED,
}
"""Each is harmless when it is repeated at once, as it is after a crash."""


class Lobby(Controller):
    def __init__(self, name: str, hub: Hub, placer: Placer) -> None:
        super().__init__(name, self.reconcile, workers=2)
        self._hub, self._placer = hub, placer
        self._inbox = CommandInbox(self, hub.manager, JOB, hub.commands)
        self.watch(hub.jobs, lambda job: [job.key] if _has_no_member(job) or hub.line.ask_of(job.key) else [])
        placer.on_new_cause = self.enqueue

    async def reconcile(self, key: Key) -> Result:
        entry, ask = self._hub.jobs.entry(key), self._hub.line.ask_of(key)
        if entry is None or entry.value.metadata.deletion_timestamp:
            return Result.done()
        job, cause = entry.value, self._placer.causes.get(ask) if ask else None
        if not _has_no_member(job):
            if ask and cause:
                wish = "resumed" if ask.has is None else "scaled up"
                self._hub.record(job, cause.reason, f"the job cannot be {wish} yet: {cause.message}", warning=True)
            return Result.done()
        # It has no pods to wait for. One that was taken back from a member begins anew.
        phase = _AT_ONCE.get(job.phase, job.phase if job.phase in ENDED else JobPhase.PENDING)
        if phase != job.phase or job.phase_was_imposed or (phase not in ENDED and job.status.task_status_count):
            imposed = Cause("PhaseSetByClient", f"another client set the phase to {job.phase}")
            await self._enter(entry, phase, imposed if phase in ENDED else cause or _QUEUED)
        elif commands := self._inbox.waiting(key):
            await self._obey(entry, commands[0])
        elif cause and is_news(job.cause, cause):
            await self._enter(entry, phase, cause)
        return Result.done()

    async def _obey(self, entry: Entry[JobView], command: CommandView) -> None:
        job = entry.value
        cause = Cause(JobEvent.COMMAND_ISSUED.value, f"command {command.key.name} asked for {command.action}")
        if phase := _OUTCOMES.get((job.phase, command.action)):
            await self._enter(entry, phase, cause)
            self._hub.record(job, *cause)
        elif job.cause != cause:
            message = f"{cause.message}, which does nothing to a {job.phase} job that is on no cluster"
            self._hub.record(job, "ActionIgnored", message, warning=True)
        await self._inbox.remove(command)

    async def _enter(self, entry: Entry[JobView], phase: JobPhase, cause: Cause) -> None:
        await self._hub.store_status(entry, status_without_pods(entry.value, phase, cause, time.time()))


def _has_no_member(job: JobView) -> bool:
    return is_dispatched(job.metadata) and not member_of(job.metadata)
