"""Volcano's series for each job and each queue. They are read off the caches and the latest reports."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial

from pumice.api.objects import Key
from pumice.kube.store import Store
from pumice.runtime.metrics import LiveMetric, Row
from pumice_scheduler.engine.decisions import Bind, GroupReport, QueueReport, Sample
from pumice_scheduler.shell.caches import GroupView, QueueView

_JOB = ("job_name", "queue", "job_namespace")
_CREATED = LiveMetric("volcano_e2e_job_scheduling_start_time", "Unix time of a PodGroup's creation", _JOB)
_PLACED = LiveMetric("volcano_e2e_job_scheduling_last_time", "Unix time of a PodGroup's latest placement", _JOB)
_DURATION = LiveMetric(
    "volcano_e2e_job_scheduling_duration", "Milliseconds from a PodGroup's creation to its latest placement", _JOB
)
_UNREADY = LiveMetric("volcano_unschedule_job_count", "PodGroups that have pods, and are short of their minimum")
_LACKING = LiveMetric(
    "volcano_unschedule_task_count", "Pods of its minimum that a PodGroup has no room for; namesakes add up", ["job_id"]
)
_RETRIES = LiveMetric(
    "volcano_job_retry_counts", "Times that a PodGroup was reported short of its minimum", ["job_id"], "counter"
)

_JOB_SAMPLE, _QUEUE_SAMPLE = ("job_ns", "job_id"), ("queue_name",)
_FIGURES = {
    "allocated": "that the queue's placed pods request",
    "request": "that the queue's placed and waiting pods request",
    "deserved": "that the queue deserves",
    "capacity": "that the queue's capability lists",
    "real_capacity": "that the queue can have, within capabilities and beside other queues' guarantees",
}
# The gauges that plugins give values for, by the names of their samples.
_OF_PLUGINS = {
    name: LiveMetric(f"volcano_{name}", documentation, labels)
    for name, documentation, labels in (
        ("job_share", "The largest share of any resource of the cluster that a PodGroup holds", _JOB_SAMPLE),
        ("queue_share", "The largest ratio of allocated to deserved among the queue's resources", _QUEUE_SAMPLE),
        ("queue_overused", "Whether the queue holds all that it deserves", _QUEUE_SAMPLE),
        ("queue_weight", "The queue's weight", _QUEUE_SAMPLE),
        *((f"queue_{figure}_milli_cpu", f"Millicores {what}", _QUEUE_SAMPLE) for figure, what in _FIGURES.items()),
        *((f"queue_{figure}_memory_bytes", f"Memory {what}", _QUEUE_SAMPLE) for figure, what in _FIGURES.items()),
        *(
            (
                f"queue_{figure}_scalar_resources",
                f"Other resources {what}: pods as a count, and the rest in thousandths",
                (*_QUEUE_SAMPLE, "resource"),
            )
            for figure, what in _FIGURES.items()
        ),
    )
}


def _gauge(name: str, labels: tuple[str, ...]) -> LiveMetric:
    if name not in _OF_PLUGINS:
        _OF_PLUGINS[name] = LiveMetric(f"volcano_{name}", "Given by a plugin that is not part of Pumice", labels)
    return _OF_PLUGINS[name]


class JobSeries:
    """It is told only of groups that the cache holds."""

    def __init__(self, groups: Store[GroupView], reports: Mapping[Key, GroupReport]) -> None:
        self._groups, self._reports = groups, reports
        self._placed_at: dict[Key, float] = {}
        self._samples: dict[str, dict[Key, float]] = {}
        # Volcano counts by name alone. A counter must not fall, so it stays until the last namesake has gone.
        self._retries: Counter[str] = Counter()
        self._namesakes = Counter(key.name for key, _ in groups.items())
        groups.subscribe(self._group_changed)
        _CREATED.read_from(lambda: [(k.name, v.info.queue, k.namespace, v.info.created) for k, v in groups.items()])
        _PLACED.read_from(partial(self._placements, since_creation=False))
        _DURATION.read_from(partial(self._placements, since_creation=True))
        _UNREADY.read_from(lambda: [(sum(report.has_pods and not report.ready for report in reports.values()),)])
        _LACKING.read_from(self._lacking)
        _RETRIES.read_from(self._retries.items)

    def observe_commit(self, bind: Bind, now: float) -> None:
        self._placed_at[bind.group.key] = now

    def observe_report(self, report: GroupReport) -> None:
        self.observe_samples(report.group.key, report.samples)
        if report.has_pods and not report.ready:
            self._retries[report.group.key.name] += 1

    def observe_samples(self, key: Key, samples: Iterable[Sample]) -> None:
        for values in self._samples.values():
            values.pop(key, None)
        for name, value, _ in samples:
            if name not in self._samples:
                self._samples[name] = {}
                _gauge(name, _JOB_SAMPLE).read_from(partial(self._sampled, name))
            self._samples[name][key] = value

    def _sampled(self, name: str) -> list[Row]:
        return [(key.namespace, key.name, value) for key, value in self._samples[name].items()]

    def _placements(self, *, since_creation: bool) -> list[Row]:
        return [
            (key.name, info.queue, key.namespace, max(0, 1000 * (at - info.created)) if since_creation else at)
            for key, at in self._placed_at.items()
            if (view := self._groups.get(key)) and (info := view.info)
        ]

    def _lacking(self) -> Iterable[Row]:
        lacking: dict[str, int] = {}
        for key, report in self._reports.items():
            if report.has_pods:
                lacking[key.name] = lacking.get(key.name, 0) + report.lacking
        return lacking.items()

    def _group_changed(self, key: Key, old: GroupView | None, new: GroupView | None) -> None:
        if old is None:
            self._namesakes[key.name] += 1
        elif new is None:
            self._placed_at.pop(key, None)
            self.observe_samples(key, ())
            self._namesakes[key.name] -= 1
            if not self._namesakes[key.name]:
                del self._namesakes[key.name], self._retries[key.name]


class QueueSeries:
    """It is told only of queues that the cache holds."""

    def __init__(self, queues: Store[QueueView]) -> None:
        self._rows: dict[str, dict[str, dict[str, Row]]] = {}
        """By gauge, queue and resource."""
        queues.subscribe(self._queue_changed)

    def observe_report(self, report: QueueReport) -> None:
        queue = report.name
        for by_queue in self._rows.values():
            # A resource that the queue no longer has reads 0, for as long as any plugin speaks of the queue.
            resources = [resource for resource in by_queue.pop(queue, ()) if resource]
            if resources and report.samples:
                by_queue[queue] = {resource: (queue, resource, 0) for resource in resources}
        for name, value, resource in report.samples:
            if name not in self._rows:
                self._rows[name] = {}
                labels = (*_QUEUE_SAMPLE, "resource") if resource else _QUEUE_SAMPLE
                _gauge(name, labels).read_from(partial(self._sampled, name))
            self._rows[name].setdefault(queue, {})[resource] = (queue, resource, value) if resource else (queue, value)

    def _sampled(self, name: str) -> list[Row]:
        return [row for rows in self._rows[name].values() for row in rows.values()]

    def _queue_changed(self, key: Key, _: QueueView | None, new: QueueView | None) -> None:
        for by_queue in self._rows.values() if new is None else ():
            by_queue.pop(key.name, None)
