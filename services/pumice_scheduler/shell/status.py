"""Writes the engine's reports into statuses. Only the latest report of an object counts, and binds go first."""

import time
from contextlib import suppress

from pumice.api.kinds import POD, POD_GROUP
from pumice.api.objects import Key
from pumice.kube.client import PatchType
from pumice.kube.errors import NotFound
from pumice.kube.events import EventRecorder, Subject
from pumice.kube.pacing import Traffic
from pumice.runtime.controller import Controller, Result
from pumice_scheduler.engine.decisions import Bind, GroupReport, PodReports
from pumice_scheduler.engine.facts.shards import Sharding
from pumice_scheduler.engine.reasons import Wait
from pumice_scheduler.shell.caches import Caches
from pumice_scheduler.shell.ownership import Ownership
from pumice_scheduler.shell.patches import group_patch, pod_patch, says

# Statuses sit out a burst of binds. If it goes on for longer than this, they are written alongside.
PATIENCE_SECONDS = 10.0


class GroupStatusWriter:
    def __init__(self, caches: Caches, events: EventRecorder, binds: Traffic, sharding: Sharding | None = None) -> None:
        self.reports: dict[Key, GroupReport] = {}
        self._ownership = Ownership(caches.pods, caches.groups, sharding.scheduler_names) if sharding else None
        self._groups, self._events, self._binds = caches.groups, events, binds
        # Pods are created only once their group is Inqueue, so that write has workers of its own and never waits.
        self._admissions = Controller("podgroup-admission", self._write, workers=8)
        self._others = Controller("podgroup-status", self._write_in_a_lull, workers=8)
        self._admissions.needs(caches.groups)
        # Watching mends a status that another operator has overwritten.
        self._others.watch(caches.groups)
        self.controllers = self._admissions, self._others

    def take(self, report: GroupReport) -> None:
        self.reports[report.group.key] = report
        (self._admissions if report.urgent else self._others).enqueue(report.group.key)

    async def _write_in_a_lull(self, key: Key) -> Result:
        report, view = self.reports.get(key), self._groups.get(key)
        if not (report and view and self._may_write(report, view.status.phase)):
            return Result.done()
        if group_patch(view.status, report, time.time()):
            await self._binds.sit_out(PATIENCE_SECONDS)
            await self._write(key)
        elif self._ownership:
            self._ownership.note_shown(report)
        return Result.done()

    async def _write(self, key: Key) -> Result:
        report, entry = self.reports.get(key), self._groups.entry(key)
        if not (
            report and entry and report.group.uid == entry.uid and self._may_write(report, entry.value.status.phase)
        ):
            return Result.done()
        if patch := group_patch(entry.value.status, report, time.time()):
            with suppress(NotFound):
                await self._groups.patch(entry, {"status": patch})
                if "conditions" in patch:
                    self._record_event(report)
        if self._ownership:
            self._ownership.note_shown(report)
        return Result.done()

    def _may_write(self, report: GroupReport, shown_phase: str) -> bool:
        return self._ownership is None or self._ownership.may_write(report, shown_phase)

    def _record_event(self, report: GroupReport) -> None:
        subject = Subject(POD_GROUP, report.group.key, report.group.uid)
        if report.admission_refusal:
            self._events.normal(subject, "Unschedulable", report.admission_refusal)
        elif report.why_not:
            self._events.warning(subject, "Unschedulable", report.why_not)
        elif report.ready:
            self._events.normal(subject, "Scheduled", "pod group is ready")


class PodStatusWriter:
    def __init__(self, caches: Caches, events: EventRecorder, binds: Traffic) -> None:
        self._pods, self._events, self._binds = caches.pods, events, binds
        self._unwritten: dict[Key, tuple[str, Wait]] = {}
        self.controller = Controller("pod-status", self._write, workers=8)
        self.controller.needs(caches.pods)

    def take(self, reports: PodReports) -> None:
        for pod, wait in reports.waits:
            view = self._pods.get(pod.key)
            # A write that is under way may be about to change what the cache shows.
            if pod.key in self._unwritten or (view and not says(view.condition, wait)):
                self._unwritten[pod.key] = pod.uid, wait
                self.controller.enqueue(pod.key)

    def withdraw(self, bind: Bind) -> None:
        for pod, _ in bind.placements if self._unwritten else ():
            self._unwritten.pop(pod.key, None)

    async def _write(self, key: Key) -> Result:
        if key in self._unwritten:
            await self._binds.sit_out(PATIENCE_SECONDS)
        if not (wanted := self._unwritten.get(key)):
            return Result.done()
        (uid, wait), entry = wanted, self._pods.entry(key)
        is_waiting = entry and entry.uid == uid and not entry.value.info.node
        if entry and is_waiting and (patch := pod_patch(entry.value.condition, wait, time.time())):
            # The patch is conditional, so it can never undo the PodScheduled=True of a bind that overtakes it.
            with suppress(NotFound):
                await self._pods.patch(entry, {"status": patch}, subresource="status", patch_type=PatchType.STRATEGIC)
                self._events.warning(Subject(POD, key, uid), "FailedScheduling", wait.message)
        if self._unwritten.get(key) is wanted:
            del self._unwritten[key]
        return Result.done()
