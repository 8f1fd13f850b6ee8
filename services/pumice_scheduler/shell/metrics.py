"""The scheduler's metrics, under Volcano's names and in its units, so that existing dashboards work."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from prometheus_client import Counter, Gauge, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from pumice.api.objects import Key
from pumice.runtime.metrics import geometric_buckets, plain_counter
from pumice_scheduler.engine.decisions import Bind, GroupReport, QueueReport, Sample
from pumice_scheduler.engine.inputs import GroupInfo, PodInfo
from pumice_scheduler.engine.stopwatch import Lap


def _milliseconds(name: str, documentation: str, bounds: tuple[float, float, int], *labels: str) -> Histogram:
    return Histogram(f"volcano_{name}_milliseconds", documentation, labels, buckets=geometric_buckets(*bounds))


_CYCLE = _milliseconds("e2e_scheduling_latency", "One cycle", (1, 5000, 20))
_OPENING = _milliseconds("open_session_duration", "Setting up a cycle", (1, 5000, 20))
_ACTION = _milliseconds("action_scheduling_latency", "One run of an action", (1, 2000, 20), "action")
_PLUGIN = _milliseconds("plugin_scheduling_latency", "A plugin's set-up", (0.1, 100, 15), "plugin", "OnSession")
_STAGE = _milliseconds("scheduling_stage_duration", "One stage of placing pods", (0.1, 500, 20), "stage")
_TASK = _milliseconds("task_scheduling_latency", "From a pod's creation to a stage", (50, 60000, 30), "stage")
_JOB = _milliseconds("e2e_job_scheduling_latency", "From a PodGroup's creation to a placement", (100, 120000, 30))
_WATCHED, _ASSUMED, _PRE_BOUND, _BOUND = map(_TASK.labels, ("Watched", "Assumed", "PreBound", "Bound"))
_BIND = _STAGE.labels("Bind")

_RETRIES = plain_counter("volcano_job_retry_counts", "Times that a job was reported short of its minimum", ["job_id"])

# Dashboards ask for these. Nothing is preempted, and Volcano gives the others no samples either.
Gauge("volcano_pod_preemption_victims", "Size of the latest set of victims")
plain_counter("volcano_total_preemption_attempts", "Nodes on which preemption was tried")
Counter("volcano_schedule_attempts_total", "Never sampled", ["result"])
for _figure in ("share", "weight", "weighted_share"):
    Gauge(f"volcano_namespace_{_figure}", "Never sampled", ["namespace_name"])


def observe_laps(laps: Iterable[Lap]) -> None:
    for part, name, seconds in laps:
        match part:
            case "cycle":
                histogram = _CYCLE
            case "opening":
                histogram = _OPENING
            case "action":
                histogram = _ACTION.labels(name)
            case "plugin":
                histogram = _PLUGIN.labels(name, "OnSessionOpen")
            case "stage":
                histogram = _STAGE.labels(name)
        histogram.observe(1000 * seconds)


def observe_arrival(pod: PodInfo, now: float) -> None:
    _WATCHED.observe(1000 * (now - pod.created))


def observe_bind(pod: PodInfo, started: float, ended: float) -> None:
    _PRE_BOUND.observe(1000 * (started - pod.created))
    _BOUND.observe(1000 * (ended - pod.created))
    _BIND.observe(1000 * (ended - started))


@dataclass(eq=False)
class ObjectMetrics(Collector):
    """The series of jobs and queues. They are read off the latest reports, so they go when their object goes."""

    groups: Mapping[Key, GroupReport]
    queues: Mapping[Key, QueueReport]
    _last_placed: dict[Key, tuple[GroupInfo, float]] = field(default_factory=dict)
    _resources_seen: dict[Key, set[tuple[str, str]]] = field(default_factory=dict)

    def observe_commit(self, bind: Bind, now: float) -> None:
        self._last_placed[bind.group.key] = bind.group, now
        for pod, _ in bind.placements:
            _ASSUMED.observe(1000 * (now - pod.created))
            _JOB.observe(1000 * (now - bind.group.created))

    def observe_report(self, report: GroupReport) -> None:
        if report.has_pods and not report.ready:
            _RETRIES.labels(report.group.key.name).inc()

    def forget_group(self, key: Key) -> None:
        self._last_placed.pop(key, None)
        _RETRIES.remove(key.name)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        families: dict[str, GaugeMetricFamily] = {}
        # Some series are keyed by a PodGroup's name alone, which two namespaces can share.
        for (name, labels), value in {
            (name, tuple(labels.items())): value for name, labels, value in self._series()
        }.items():
            if name not in families:
                families[name] = GaugeMetricFamily(f"volcano_{name}", name.replace("_", " ").capitalize())
            families[name].add_sample(f"volcano_{name}", dict(labels), value)
        return iter(families.values())

    def _series(self) -> Iterator[tuple[str, dict[str, str], float]]:
        yield "unschedule_job_count", {}, sum(report.has_pods and not report.ready for report in self.groups.values())
        for key, report in self.groups.items():
            for name, value, _ in report.samples:
                yield name, {"job_id": key.name} | ({"job_ns": key.namespace} if name == "job_share" else {}), value
        for key, (group, placed_at) in self._last_placed.items():
            labels = {"job_name": key.name, "queue": group.queue, "job_namespace": key.namespace}
            yield "e2e_job_scheduling_duration", labels, 1000 * (placed_at - group.created)
            yield "e2e_job_scheduling_start_time", labels, group.created
            yield "e2e_job_scheduling_last_time", labels, placed_at
        self._resources_seen = {key: self._resources_seen.get(key, set()) for key in self.queues}
        for key, queue in self.queues.items():
            # A resource that a queue no longer has reads 0. Its real samples come later, and so replace these.
            vanished = [Sample(name, 0, resource) for name, resource in self._resources_seen[key]]
            self._resources_seen[key] |= {(name, resource) for name, _, resource in queue.samples if resource}
            for name, value, resource in (*vanished, *queue.samples):
                yield name, {"queue_name": key.name} | ({"resource": resource} if resource else {}), value
