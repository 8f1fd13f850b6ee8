"""Which jobs wait, why, and for how long."""

import time
from collections import Counter
from collections.abc import Mapping

from prometheus_client import Histogram

from pumice.api.objects import Key, parse_time
from pumice.kube.store import Store
from pumice.runtime.metrics import LEADER_REGISTRY, LiveMetric, Row
from pumice_scheduler.engine.decisions import Bind, GroupReport, QueueReport
from pumice_scheduler.engine.group_info import GroupInfo
from pumice_scheduler.engine.reasons import WAITING_FOR_PODS
from pumice_scheduler.shell.caches import GroupView, QueueView
from pumice_scheduler.shell.patches import SCHEDULED, UNSCHEDULABLE

_LABELS = ("queue_name", "reason")
_WAITING = LiveMetric("pumice_waiting_jobs", "PodGroups that wait for their minimum of pods to be bound", _LABELS)
_OLDEST = LiveMetric("pumice_oldest_wait_seconds", "How long the longest of the present waits has lasted", _LABELS)
_WAITED = Histogram(
    "pumice_job_wait_seconds",
    "Time from a PodGroup's creation, or from its return to the queue, to its start",
    ["queue_name"],
    registry=LEADER_REGISTRY,
    buckets=(1, 2.5, 5, 15, 60, 300, 900, 1800, 3600, 3 * 3600, 8 * 3600, 24 * 3600, 72 * 3600),
)


class Waits:
    """It is told only of groups and queues that the caches hold.

    A start counts in the process that decided it, once the binds are seen to have worked. So neither a refused bind
    nor a new leader counts it again.
    """

    def __init__(self, groups: Store[GroupView], queues: Store[QueueView], reports: Mapping[Key, GroupReport]) -> None:
        self._groups, self._queues, self._reports = groups, queues, reports
        self._since: dict[Key, float] = {}
        self._starting: dict[Key, tuple[str, float]] = {}
        """The queue and the length of each wait that has ended, unless the binds fail."""
        groups.subscribe(self._group_changed)
        queues.subscribe(self._queue_changed)
        _WAITING.read_from(self._counts)
        _OLDEST.read_from(self._ages)

    def observe_commit(self, bind: Bind, now: float) -> None:
        if bind.starts_group:
            self._starting[bind.group.key] = bind.group.queue, max(0, now - self._begin(bind.group, now))

    def observe_report(self, report: GroupReport, now: float) -> None:
        key = report.group.key
        # The pods of a short job can be gone before it is reported.
        if report.started or (key in self._starting and not report.has_pods):
            self._end(key)
        elif report.waiting_for and not report.ready:
            self._starting.pop(key, None)
        # A group that has run and is idle, such as that of a Deployment scaled to zero, waits only once it has pods.
        if report.waiting_for == WAITING_FOR_PODS and not report.has_pods and SCHEDULED in self._condition_times(key):
            self._since.pop(key, None)
        elif report.waiting_for:
            self._begin(report.group, now)

    def observe_queue(self, report: QueueReport) -> None:
        _WAITED.labels(report.name)  # a rate misses the first start unless it has seen a zero before

    def _begin(self, group: GroupInfo, now: float) -> float:
        """When its wait began."""
        if (key := group.key) not in self._since:
            times = self._condition_times(key)
            if SCHEDULED not in times:
                self._since[key] = group.created
            else:  # it has run before, and its status may say since when an earlier leader saw it wait
                self._since[key] = times[UNSCHEDULABLE] if times.get(UNSCHEDULABLE, 0) > times[SCHEDULED] else now
        return self._since[key]

    def _end(self, key: Key) -> None:
        self._since.pop(key, None)
        if (start := self._starting.pop(key, None)) and Key("", start[0]) in self._queues:
            _WAITED.labels(start[0]).observe(start[1])

    def _condition_times(self, key: Key) -> dict[str, float]:
        conditions = view.status.conditions if (view := self._groups.get(key)) else ()
        return {each.type: parse_time(at) for each in conditions if (at := each.last_transition_time)}

    def _counts(self) -> list[Row]:
        counts = Counter((each.group.queue, each.waiting_for) for each in self._reports.values() if each.waiting_for)
        return [(*labels, count) for labels, count in counts.items()]

    def _ages(self) -> list[Row]:
        now, earliest = time.time(), dict[tuple[str, str], float]()
        for key, since in self._since.items():
            if (report := self._reports.get(key)) and report.waiting_for:
                labels = report.group.queue, report.waiting_for
                earliest[labels] = min(since, earliest.get(labels, now))
        return [(*labels, now - since) for labels, since in earliest.items()]

    def _group_changed(self, key: Key, _: GroupView | None, new: GroupView | None) -> None:
        if new is None:
            self._end(key)

    def _queue_changed(self, key: Key, _: QueueView | None, new: QueueView | None) -> None:
        if new is None:
            _WAITED.remove(key.name)
