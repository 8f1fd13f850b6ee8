"""Feeds `decide` from the caches, and carries out what it says."""

import asyncio
import time
from contextlib import suppress

import structlog

from pumice.api.dispatch import runs_here
from pumice.api.job import JobPhase, JobStatus
from pumice.api.kinds import JOB, POD
from pumice.api.objects import Key
from pumice.api.podgroup import PodGroupPhase
from pumice.kube.errors import ApiError, Conflict, KubeError, NotFound
from pumice.kube.events import Subject
from pumice.kube.store import Entry
from pumice.runtime.controller import Controller, Result
from pumice_controllers import metrics
from pumice_controllers.caches import Caches, PodView
from pumice_controllers.commands import CommandInbox
from pumice_controllers.job.census import Pods
from pumice_controllers.job.creation import create_surely
from pumice_controllers.job.decision import decide
from pumice_controllers.job.dispatch import Batch, Dispatcher
from pumice_controllers.job.elsewhere import as_granted, commands_to_obey, status_while_unclaimed
from pumice_controllers.job.group import retired_slots
from pumice_controllers.job.ledger import Slot
from pumice_controllers.job.obstacle import Obstacle
from pumice_controllers.job.phases import ACTIVE, WORKING
from pumice_controllers.job.plan import Notice, Plan
from pumice_controllers.job.plugins import plugins_of
from pumice_controllers.job.pods import pod_manifest
from pumice_controllers.job.prerequisites import Prerequisites
from pumice_controllers.job.quota_line import QuotaLines
from pumice_controllers.job.roster import Roster
from pumice_controllers.job.status import is_urgent, job_status, lists_plugins, may_be_wired
from pumice_controllers.job.views import Cause, JobPod, JobView, PodPhase
from pumice_controllers.job.waiting import waiting_cause, warnings_for
from pumice_controllers.patches import merge_patch
from pumice_controllers.views import GroupView

log = structlog.get_logger()

# How long a status that only counts may wait for more changes.
_BATCH_SECONDS = 0.5
# A new job's first status decides nothing either. It waits just long enough for a small job's pods to go out first.
_FIRST_STATUS_SECONDS = 0.1
# A dispatcher that runs has usually said something about a new job by then.
_DISPATCH_SECONDS = 1.0
# A pass reads all of a job's pods. Gathering pod events for this long per pod keeps passes a fixed share of the time.
_GATHER_SECONDS_PER_POD = 0.0001
_IN_TRANSIT = frozenset({JobPhase.RESTARTING, JobPhase.ABORTING, JobPhase.TERMINATING, JobPhase.COMPLETING})


class JobController(Controller):
    def __init__(self, name: str, caches: Caches, *, workers: int, commands: bool, priority_classes: bool) -> None:
        super().__init__(name, self.reconcile, workers=workers)
        self._client, self._events = caches.manager.client, caches.manager.events
        self._jobs, self._pods = caches.jobs, caches.pods
        self._prerequisites = Prerequisites(self, caches, priority_classes=priority_classes)
        self._commands = CommandInbox(self, caches.manager, JOB, caches.commands if commands else None)
        self._roster = Roster()
        self._endings = metrics.JobEndings(self._jobs)
        self._creates, self._deletes = Dispatcher(self.enqueue), Dispatcher(self.enqueue)
        self._quota_lines = QuotaLines(lambda key, seconds: self.enqueue(key, after=seconds))
        self._write_due: dict[str, float] = {}
        self._leading = False

        self.watch(self._jobs)
        self._jobs.subscribe(self._job_changed)
        self.needs(self._pods)
        self._pods.subscribe(self._pod_changed)
        self._pods.on_list(self._pods_listed)

    async def run(self) -> None:
        self._leading = True
        async with asyncio.TaskGroup() as tasks:
            for work in (self._creates.run(), self._deletes.run(), super().run()):
                tasks.create_task(work)

    def resync(self) -> None:
        # After a takeover, the few jobs that are under way should not wait for a look at all that are at rest.
        for key, job in self._jobs.items():
            if not job.status.state.phase or job.phase in _IN_TRANSIT:
                self.enqueue(key)
        super().resync()

    async def reconcile(self, key: Key) -> Result:
        entry = self._jobs.entry(key)
        if entry is None or entry.value.metadata.deletion_timestamp:
            await self._commands.drop_if_aimless(key)
            return Result.done()
        if not runs_here(entry.value.metadata):
            return await self._leave_to_dispatcher(entry)

        # 1. Decide, from one instant's view.
        job, now = as_granted(entry.value), time.time()
        self._roster.resolve_doubts(job.uid, job.status)
        pods = self._roster.snapshot(job.uid, self._creates.unconfirmed(job.uid))
        group, commands = self._prerequisites.group_of(job), self._commands.waiting(key)
        stored_group = group if group and group.is_current(job.status.version) else None
        plan = decide(
            job,
            pods,
            now,
            commands=commands_to_obey(job, commands),
            commands_readable=self._commands.readable,
            group_unknown=stored_group is not None and stored_group.phase == PodGroupPhase.UNKNOWN,
            eviction_note=stored_group.eviction_note if stored_group else None,
            run_time_ceiling=self._prerequisites.run_time_ceiling(job),
            give_way=self._quota_lines.must_give_way(key, job.uid, time.monotonic()),
        )
        self._update_quota_line(job, plan)
        current_group = group if group and group.is_current(plan.version) else None
        if plan.wake_at is not None:
            self.enqueue(key, after=plan.wake_at - now)

        # 2. Provide what the pods need. Repeating any of it is harmless, so it need not wait for the status.
        obstacle, cause, wired = None, plan.cause, lists_plugins(job) if plan.phase in ACTIVE else may_be_wired(job)
        if plan.phase in WORKING:
            obstacle = await self._provide(job, plan, pods, group)
            cause = waiting_cause(job, plan, current_group, obstacle.cause if obstacle else self._refusal(job, plan))
            # Not sooner: Volcano, should it take over, makes no objects for a plugin that is listed.
            wired = wired or self._prerequisites.companions.in_place(job)
        elif wired and plan.phase not in ACTIVE and not plan.counts.terminating:
            # Not sooner: a pod that saves its work as it stops still needs to find its peers.
            obstacle = await self._unwire(job)
            wired = obstacle is not None

        # 3. Store the decision. Only then may it be acted on.
        status = job_status(job, plan, cause, now, wired=wired)
        written = await self._store(entry, plan, pods, status, current_group)
        if not self._living_job(key, job.uid):
            self._forget(job)
            return Result.done()
        self._roster.acknowledge(job.uid, pods)

        # 4. Act.
        self._delete_pods(job, plan)
        self._create_pods(job, plan, current_group)
        if group and not (current_group and plan.phase in ACTIVE):
            await self._prerequisites.delete_group(job, group)
        for command in commands:
            if command.uid in plan.ledger.commands:
                await self._commands.remove(command)
        if obstacle and obstacle.__cause__:
            raise obstacle.__cause__
        if not written and plan.phase in WORKING and (patch := self._prerequisites.job_patch(job)):
            await self._jobs.patch(entry, patch)
        return Result(self._prerequisites.seconds_to_recheck(job))

    async def _leave_to_dispatcher(self, entry: Entry[JobView]) -> Result:
        job = entry.value
        if job.status.state.phase:
            self._write_due.pop(job.uid, None)
            return Result.done()
        if (left := self._write_due.setdefault(job.uid, time.monotonic() + _DISPATCH_SECONDS) - time.monotonic()) > 0:
            return Result.after(left)
        status = status_while_unclaimed(job, time.time()).model_dump(mode="json", exclude_defaults=True)
        with suppress(NotFound):
            await self._jobs.patch(entry, {"status": status}, subresource="status")
        return Result.done()

    async def _provide(self, job: JobView, plan: Plan, pods: Pods, group: GroupView | None) -> Obstacle | None:
        try:
            await self._prerequisites.provide(job, plan, group, retired_slots(plan.ledger, pods))
        except Obstacle as obstacle:
            if obstacle.recheck_seconds:
                self.enqueue(job.key, after=obstacle.recheck_seconds)
            return obstacle
        return None

    async def _unwire(self, job: JobView) -> Obstacle | None:
        try:
            await self._prerequisites.companions.remove(job)
        except Obstacle as obstacle:
            self._record(job, Notice(*obstacle.cause, warning=True))
            return obstacle
        return None

    def _update_quota_line(self, job: JobView, plan: Plan) -> None:
        if not plan.incomplete or job.spec.min_available < 2:
            self._quota_lines.leave(job.key, job.uid, time.monotonic())
        elif "exceeded quota" in (refusal := self._creates.refusal(job.uid)):
            self._quota_lines.join(job.key, job.uid, refusal, job.spec.min_available, time.monotonic())

    def _refusal(self, job: JobView, plan: Plan) -> Cause | None:
        """Why a pod that the job lacks cannot be created."""
        refusal = self._creates.refusal(job.uid) if plan.missing or self._creates.unconfirmed(job.uid) else ""
        if refusal := refusal or self._quota_lines.refusal(job.key, job.uid):
            return Cause("FailedCreate", f"Error creating pods: {refusal}")
        for slot in plan.missing:
            holder = self._pods.get(_pod_key(job, slot))
            if holder and not (isinstance(holder, JobPod) and holder.job_uid == job.uid):
                return Cause("PodNameTaken", f"waiting for pod {job.pod_name(slot)}, which is not this job's, to go")
        return None

    async def _store(
        self, entry: Entry[JobView], plan: Plan, pods: Pods, status: JobStatus, group: GroupView | None
    ) -> bool:
        """Write the status, unless it is unchanged or can wait for more changes. Returns whether it was written."""
        job, now = entry.value, time.monotonic()
        if status == job.status:
            self._write_due.pop(job.uid, None)
            return False
        patience = _BATCH_SECONDS + _gather_seconds(job) if job.status.state.phase else _FIRST_STATUS_SECONDS
        due = self._write_due.setdefault(job.uid, now + patience)
        if now < due and not is_urgent(job, plan, pods):
            self.enqueue(job.key, after=due - now)
            return False
        old, new = (either.model_dump(mode="json", exclude_defaults=True) for either in (job.status, status))
        try:
            await self._jobs.patch(entry, {"status": merge_patch(old, new)}, subresource="status")
        except (Conflict, NotFound):
            raise
        except KubeError as error:
            self._roster.doubt(job.uid, status, pods)
            if isinstance(error, ApiError):
                self._record(job, Notice("JobStatusError", f"the status was refused: {error}", warning=True))
            raise
        self._write_due.pop(job.uid, None)

        state = status.state
        if state.phase != job.status.state.phase:
            self._endings.phase_entered(job, plan.phase)
            log.info("job changed phase", phase=state.phase, reason=state.reason)
        for notice in (*plan.notices, *warnings_for(job, plan, Cause(state.reason, state.message), group)):
            self._record(job, notice)
        return True

    def _create_pods(self, job: JobView, plan: Plan, group: GroupView | None) -> None:
        group_name = group.key.name if group and group.admitted else ""
        wanted = plan.missing if group_name and self._prerequisites.companions.in_place(job) else ()
        plugins, forwarded = plugins_of(job) if wanted else (), self._prerequisites.forwards(job)

        async def create(slot: Slot) -> None:
            manifest = pod_manifest(job, slot, group_name, plugins, forwarded=forwarded)
            await create_surely(self._client, POD, manifest, lambda: slot in self._creates.unconfirmed(job.uid))
            metrics.pod_created(job, time.time())

        self._dispatch(self._creates, job, Batch(wanted, lambda slot: _pod_key(job, slot) not in self._pods, create))

    def _delete_pods(self, job: JobView, plan: Plan) -> None:
        victims = {pod.slot: pod.uid for pod in plan.victims}

        def still_there(slot: Slot) -> bool:
            pod = self._roster.get(job.uid, slot)
            return pod is not None and pod.uid == victims[slot] and not pod.deleting

        async def delete(slot: Slot) -> None:
            with suppress(NotFound, Conflict):
                await self._client.delete(POD, _pod_key(job, slot), uid=victims[slot])

        self._dispatch(self._deletes, job, Batch(list(victims), still_there, delete))
        if refusal := self._deletes.refusal(job.uid):
            self._record(job, Notice("FailedDelete", f"Error deleting pods: {refusal}", warning=True))

    def _dispatch(self, dispatcher: Dispatcher, job: JobView, batch: Batch) -> None:
        if (seconds := dispatcher.assign(job.key, job.uid, batch)) is not None:
            self.enqueue(job.key, after=seconds)

    def _record(self, job: JobView, notice: Notice) -> None:
        record = self._events.warning if notice.warning else self._events.normal
        record(Subject(JOB, job.key, job.uid), notice.reason, notice.message)

    def _job_changed(self, _key: Key, old: JobView | None, new: JobView | None) -> None:
        if old and (new is None or new.metadata.deletion_timestamp):
            self._forget(old)

    def _forget(self, job: JobView) -> None:
        for memory in (self._creates, self._deletes, self._prerequisites):
            memory.forget(job.uid)
        self._roster.forget_departures(job.uid)
        self._quota_lines.leave(job.key, job.uid, time.monotonic())
        self._write_due.pop(job.uid, None)

    def _pod_changed(self, key: Key, old: PodView | None, new: PodView | None) -> None:
        before, after = (pod if isinstance(pod, JobPod) else None for pod in (old, new))
        pod = after or before
        job = self._living_job(Key(key.namespace, pod.job_name), pod.job_uid) if pod else None
        # A standby does not know what the leader has made of a departure, and must not raise its event again.
        self._roster.change(before, after, note_departure=self._leading and job is not None)
        if pod is None or job is None:
            if new is None:
                self._wake_namesake(key)
            return
        if after:
            self._creates.confirm(job.uid, pod.slot)
        if after is None or after.deleting:
            self._deletes.confirm(job.uid, pod.slot)
        only_counts = before is None and pod.phase == PodPhase.PENDING and job.phase in WORKING
        self.enqueue(job.key, after=_gather_seconds(job) + (_BATCH_SECONDS if only_counts else 0))

    def _pods_listed(self, began: float) -> None:
        if self._creates.confirm_before(began):
            self.resync()

    def _living_job(self, key: Key, uid: str) -> JobView | None:
        job = self._jobs.get(key)
        return job if job and job.uid == uid and not job.metadata.deletion_timestamp else None

    def _wake_namesake(self, pod: Key) -> None:
        """Wake any job that may have been waiting for the name of a pod that was not its own."""
        name = pod.name
        while name := name.rpartition("-")[0]:
            if job := self._jobs.get(Key(pod.namespace, name)):
                self.enqueue(job.key, after=_gather_seconds(job))


def _pod_key(job: JobView, slot: Slot) -> Key:
    return Key(job.metadata.namespace, job.pod_name(slot))


def _gather_seconds(job: JobView) -> float:
    return 0 if job.fault else job.replicas * _GATHER_SECONDS_PER_POD
