"""Hands each job that was sent away to the courier of its cluster, and looks after it while there is none."""

import time

from pumice.api.dispatch import AGAIN_AFTER, FINALIZER, Placement, placement_of
from pumice.api.kinds import JOB
from pumice.api.objects import Key
from pumice.kube.store import Entry
from pumice.runtime.controller import Controller, Result
from pumice_controllers.commands import CommandInbox
from pumice_controllers.dispatcher.demand import ENDED, wishes_of
from pumice_controllers.dispatcher.hub import Hub
from pumice_controllers.dispatcher.members import Members
from pumice_controllers.dispatcher.views import QueueTerms
from pumice_controllers.job.phases import ACTIVE
from pumice_controllers.job.views import Cause, JobView

_UNREADY, _GONE = "MemberNotReady", "MemberGone"


class Escort(Controller):
    def __init__(self, name: str, hub: Hub, members: Members) -> None:
        super().__init__(name, self.reconcile, workers=4)
        self._hub, self._members = hub, members
        self._lost_since: dict[Key, float] = {}
        members.inbox = CommandInbox(self, hub.manager, JOB, hub.commands)
        members.on_change.append(self.resync)
        self.watch(hub.jobs, lambda job: [job.key] if _is_away(job) or FINALIZER in job.finalizers else [])
        self.needs(members.clusters)
        self.needs(hub.queues)
        hub.queues.subscribe(self._queue_changed)

    def resync(self) -> None:
        super().resync()
        for link in self._members.links.values():
            if link.courier:
                link.courier.resync()

    async def reconcile(self, key: Key) -> Result:
        hub, members = self._hub, self._members
        entry, lost_since = hub.jobs.entry(key), self._lost_since.pop(key, time.monotonic())
        for link in members.links.values():
            if link.courier and link.connection and key in link.connection.copies:
                link.courier.enqueue(key)  # its copy may have become stray
        if entry is None:
            return Result.done()
        job, placement = entry.value, placement_of(entry.value.metadata)
        if not _is_away(job):
            await hub.let_go(entry)  # the finalizer has come along with a saved manifest
        elif FINALIZER not in job.finalizers and not job.metadata.deletion_timestamp:
            await hub.store_placement(entry, placement)
        elif (serving := members.serving(placement.cluster_id)) and serving.courier:
            serving.courier.enqueue(key)
        elif cause := self._why_lost(placement):
            self._lost_since[key] = lost_since
            return await self._without_member(entry, placement, cause, time.monotonic() - lost_since)
        return Result.done()

    def _why_lost(self, placement: Placement) -> Cause | None:
        """None while a first connection that may lead to the cluster is under way."""
        name, links = placement.member, self._members.links
        if any(key.name not in links for key, _ in self._members.clusters.items()):
            return None
        # A MemberCluster may have been made again under another name.
        leads = [
            link
            for link in links.values()
            if link.cluster_id == placement.cluster_id or (link.name == name and not link.cluster_id)
        ]
        if any(link.connecting for link in (*leads, *(link for link in links.values() if link.name == name))):
            return None
        if fault := next((link.fault for link in leads if link.fault), None):
            return Cause(_UNREADY, f"cluster {name} is not ready ({fault.reason})")
        return Cause(_GONE, f"MemberCluster {name} {'leads to another cluster' if name in links else 'was deleted'}")

    async def _without_member(
        self, entry: Entry[JobView], placement: Placement, cause: Cause, seconds_lost: float
    ) -> Result:
        hub, job = self._hub, entry.value
        if job.metadata.deletion_timestamp:
            if cause.reason == _GONE or not placement.copy_uid:
                await hub.let_go(entry)
            else:
                remedy = "the job goes when it is back, or when its MemberCluster is deleted"
                await hub.explain(entry, Cause(cause.reason, f"{cause.message}; {remedy}"))
            return Result.done()
        again_after = wishes_of(job).again_after if job.phase in ACTIVE else None
        if not placement.copy_uid:
            await hub.withdraw(entry, *cause)
        elif again_after is not None and seconds_lost >= again_after:
            await hub.withdraw(entry, cause.reason, f"{cause.message}, and the job has {AGAIN_AFTER}")
        elif job.phase not in ENDED:
            message = f"{cause.message}; the job may still be running there, and these are its last known counts"
            if await hub.explain(entry, Cause(cause.reason, message)):
                hub.record(job, cause.reason, message, warning=True)
            return Result(None if again_after is None else again_after - seconds_lost)
        return Result.done()

    def _queue_changed(self, _key: Key, old: QueueTerms | None, new: QueueTerms | None) -> None:
        if old and new and old.max_run_time != new.max_run_time:
            self.resync()


def _is_away(job: JobView) -> bool:
    placement = placement_of(job.metadata)
    return bool(placement.member) and not placement.in_place
