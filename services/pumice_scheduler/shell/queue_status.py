"""Writes what each queue holds, what it deserves and what is wrong with it into its status."""

import math
import time
from contextlib import suppress

from pumice.api.kinds import QUEUE
from pumice.api.objects import JsonObject, Key
from pumice.kube.errors import NotFound
from pumice.kube.events import EventRecorder, Subject
from pumice.kube.pacing import Traffic
from pumice.kube.store import Entry
from pumice.runtime.controller import Controller, Result
from pumice_scheduler.engine.decisions import QueueReport
from pumice_scheduler.engine.reasons import kind_of
from pumice_scheduler.shell.caches import Caches, QueueView
from pumice_scheduler.shell.patches import queue_patch, standing_patch
from pumice_scheduler.shell.status import PATIENCE_SECONDS

# Any job can move every queue's share. A share alone is rewritten no more often than this, for one and for all queues.
_SECONDS_BETWEEN_SHARES = 3.0
_SHARES_PER_SECOND = 20


class QueueStatusWriter:
    def __init__(self, caches: Caches, events: EventRecorder, binds: Traffic, *, insists: bool) -> None:
        """Schedulers that split a cluster see different demand. None `insists`, or they would take turns for ever."""
        self.reports: dict[Key, QueueReport] = {}
        self._queues, self._events, self._binds = caches.queues, events, binds
        self._written_at: dict[Key, float] = {}
        self._announced: dict[Key, set[frozenset[str]]] = {}
        """The kinds of problem that have had their event."""
        self._pruned = False
        """Whether the CRD is Volcano's, which drops our fields. They then only go along with other writes."""
        self.controller = Controller("queue-status", self._write, workers=4)
        if insists:
            self.controller.watch(caches.queues)
        else:
            self.controller.needs(caches.queues)
        caches.queues.subscribe(self._forget_deleted)

    def take(self, report: QueueReport) -> None:
        key = Key("", report.name)
        if self.reports.get(key) != report:
            self.reports[key] = report
            self.controller.enqueue(key)

    def _forget_deleted(self, key: Key, _: QueueView | None, new: QueueView | None) -> None:
        for by_key in (self.reports, self._written_at, self._announced) if new is None else ():
            by_key.pop(key, None)

    async def _write(self, key: Key) -> Result:
        await self._binds.sit_out(PATIENCE_SECONDS)
        report, entry = self.reports.get(key), self._queues.entry(key)
        if not (report and entry):
            return Result.done()
        problems_changed = self._announce(entry, report.standing.problems)
        allocated = queue_patch(entry.value.allocated, report.allocated)
        standing = standing_patch(entry.value.standing, report.standing)
        if not allocated:
            if not standing or self._pruned:
                return Result.done()
            if not problems_changed and (seconds := self._seconds_to_wait(key)) > 0:
                return Result.after(seconds)
        self._written_at[key] = time.monotonic()
        with suppress(NotFound):
            written = await self._queues.patch(entry, {"status": standing | (allocated or {})}, subresource="status")
            self._note_pruning(standing, written.get("status") or {})
        return Result.done()

    def _seconds_to_wait(self, key: Key) -> float:
        interval = max(_SECONDS_BETWEEN_SHARES, len(self.reports) / _SHARES_PER_SECOND)
        return self._written_at.get(key, -math.inf) + interval - time.monotonic()

    def _announce(self, entry: Entry[QueueView], problems: tuple[str, ...]) -> bool:
        """Record an event for each new problem. Returns whether any has come or gone."""
        known = self._announced.get(entry.key, set(map(kind_of, entry.value.standing.problems)))
        for problem in problems:
            if kind_of(problem) not in known:
                self._events.warning(Subject(QUEUE, entry.key, entry.uid), "InvalidSettings", problem)
        self._announced[entry.key] = set(map(kind_of, problems))
        return self._announced[entry.key] != known

    def _note_pruning(self, sent: JsonObject, status: JsonObject) -> None:
        if fields := [name for name, value in sent.items() if value]:
            was_pruned, self._pruned = self._pruned, any(name not in status for name in fields)
            if was_pruned and not self._pruned:
                self.controller.resync()
