"""Starts each CronJob's runs, keeps its status, and prunes its finished jobs."""

import time
from collections.abc import Iterable

from pumice.api.cronjob import CronJob
from pumice.kube.errors import ApiError
from pumice.kube.store import Entry
from pumice.runtime.controller import Result
from pumice_controllers.caches import Caches
from pumice_controllers.cronjob.history import active_jobs, is_recorded, observed_status, surplus_jobs
from pumice_controllers.cronjob.plan import MANY_MISSED, Run, decide, run_manifest
from pumice_controllers.job.phases import FINISHED
from pumice_controllers.job.views import Cause, JobView
from pumice_controllers.owners.controller import JobRefused, Jobs, OwnerController
from pumice_controllers.owners.source import Source, is_leaving

# A timer that is a little early would find nothing due.
_PAST_DUE_SECONDS = 0.1
_AS_ASKED = ("Suspended", "ForbidConcurrent")


class CronJobController(OwnerController[CronJob]):
    def __init__(self, name: str, caches: Caches, *, workers: int) -> None:
        super().__init__(name, caches, caches.cron_jobs, workers=workers)

    def unfinished_jobs(self, owner: CronJob) -> Iterable[str]:
        return [reference.name for reference in owner.status.active if reference.name]

    def has_recorded(self, owner: CronJob, job: JobView) -> bool:
        return is_recorded(owner.status, job, time.time())

    async def sync(self, entry: Entry[Source[CronJob]], jobs: Jobs) -> Result:
        owner, cron, now = entry.value, entry.value.resource, time.time()
        plan = decide(cron, jobs.values(), now)
        if plan.wake_at is not None:
            self.enqueue(entry.key, after=plan.wake_at - now + _PAST_DUE_SECONDS)

        remaining, refusal = dict(jobs), None
        if plan.run:
            await self.confirm_current(entry)
            try:
                for job in plan.replaced:
                    await self._delete(owner, job, "ReplaceConcurrent", f"to make way for {plan.run.job_name}")
                    del remaining[job.key.name]
                remaining[plan.run.job_name] = await self._start(owner, plan.run)
            except JobRefused as error:
                refusal = error

        cause = refusal.cause if refusal else plan.cause
        status = observed_status(cron.status, remaining.values(), now)
        await self.store_status(entry, cron.status, status.model_copy(update=cause._asdict()))
        self.announce(owner, cause, warning=cause.reason not in _AS_ASKED)
        self._record_changes(owner, jobs)

        # Only now that the status remembers them.
        for job in surplus_jobs(cron, jobs.values()):
            try:
                await self._delete(owner, job, "SuccessfulDelete", "beyond the history limit")
            except JobRefused as error:
                self.record(owner, error.cause, warning=True)
                raise
        if refusal:
            raise refusal
        return Result.done()

    async def _start(self, owner: Source[CronJob], run: Run) -> JobView:
        job = await self.create_job(owner, run_manifest(owner, run))
        if run.after_many_missed:
            message = f"more than {MANY_MISSED} runs were missed; only the latest is made up for"
            self.record(owner, Cause("TooManyMissedTimes", message), warning=True)
        self.record(owner, Cause("SuccessfulCreate", f"Created job {run.job_name}"))
        return job

    async def _delete(self, owner: Source[CronJob], job: JobView, reason: str, why: str) -> None:
        try:
            deleted = await self.delete_job(job)
        except ApiError as error:
            raise JobRefused("FailedDelete", f"job {job.key.name} cannot be deleted: {error}", error.code) from error
        if deleted:
            self.record(owner, Cause(reason, f"Deleted job {job.key.name}, {why}"))

    def _record_changes(self, owner: Source[CronJob], jobs: Jobs) -> None:
        listed = set(self.unfinished_jobs(owner.resource))
        for name in sorted(listed):
            job = jobs.get(name)
            if job and job.phase in FINISHED:
                self.record(owner, Cause("SawCompletedJob", f"Job {name} is {job.phase}"))
            elif job is None or is_leaving(job):
                self.record(owner, Cause("StaleReference", f"Job {name} was deleted before it was seen to finish"))
        for job in active_jobs(jobs.values()):
            if job.key.name not in listed:
                message = f"Job {job.key.name} was not listed as active, and now is"
                self.record(owner, Cause("OrphanedJob", message), warning=True)
