"""The controllers' metrics, under Volcano's names. Each series is read off a cache, and so goes with its object."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from prometheus_client import Histogram

from pumice.api.job import JobPhase
from pumice.api.jobflow import FlowPhase, JobFlow
from pumice.api.objects import Key
from pumice.api.podgroup import PodGroupPhase
from pumice.kube.store import Store
from pumice.runtime.metrics import LEADER_REGISTRY, LiveMetric, Row, geometric_buckets
from pumice_controllers.job.views import JobView
from pumice_controllers.owners.source import Source
from pumice_controllers.views import QueueView

_JOB, _FLOW = ("job_name", "queue_name"), ("jobflow_namespace",)
_JOB_ENDINGS = {
    JobPhase.COMPLETED: LiveMetric("volcano_job_completed_phase_count", "Times that a job completed", _JOB, "counter"),
    JobPhase.FAILED: LiveMetric("volcano_job_failed_phase_count", "Times that a job failed", _JOB, "counter"),
}
_FLOW_ENDINGS = {
    FlowPhase.SUCCEED: LiveMetric("volcano_jobflow_succeed_phase_count", "Flows that succeeded", _FLOW, "counter"),
    FlowPhase.FAILED: LiveMetric("volcano_jobflow_failed_phase_count", "Flows that failed", _FLOW, "counter"),
}
_GROUP_COUNTS = {
    phase: LiveMetric(
        f"volcano_queue_pod_group_{phase.lower()}_count", f"The queue's PodGroups that are {phase}", ["queue_name"]
    )
    for phase in PodGroupPhase
}
_POD_CREATION = Histogram(
    "volcano_controller_job_to_pod_creation_latency_milliseconds",
    "Time from a job's creation to that of each of its pods",
    registry=LEADER_REGISTRY,
    buckets=geometric_buckets(50, 60_000, 30),
)


def pod_created(job: JobView, now: float) -> None:
    _POD_CREATION.observe(max(now - job.created_at, 0) * 1000)


def count_groups(queues: Store[QueueView], count: Callable[[tuple[str, PodGroupPhase]], int]) -> None:
    def rows(phase: PodGroupPhase) -> list[Row]:
        return [(queue.name, count((queue.name, phase))) for queue in queues.values()]

    for phase, gauge in _GROUP_COUNTS.items():
        gauge.read_from(partial(rows, phase))


class JobEndings:
    def __init__(self, jobs: Store[JobView]) -> None:
        self._jobs = jobs
        self._counts = {phase: Counter[Key]() for phase in _JOB_ENDINGS}
        jobs.subscribe(self._job_changed)
        for phase, counter in _JOB_ENDINGS.items():
            counter.read_from(partial(self._rows, phase))

    def phase_entered(self, job: JobView, phase: JobPhase) -> None:
        # The job may have gone while its status was being written.
        if phase in self._counts and (current := self._jobs.get(job.key)) and current.uid == job.uid:
            self._counts[phase][job.key] += 1

    def _rows(self, phase: JobPhase) -> list[Row]:
        counts = self._counts[phase].items()
        return [(str(key), job.spec.queue, count) for key, count in counts if (job := self._jobs.get(key))]

    def _job_changed(self, key: Key, _: JobView | None, new: JobView | None) -> None:
        for counts in self._counts.values() if new is None else ():
            del counts[key]


class FlowEndings:
    """A namespace has its series from its first flow to its last, so a rate sees a zero before the first ending."""

    def __init__(self, flows: Store[Source[JobFlow]]) -> None:
        self._flows = Counter(key.namespace for key, _ in flows.items())
        self._counts: dict[str, Counter[str]] = {phase: Counter() for phase in _FLOW_ENDINGS}
        flows.subscribe(self._flow_changed)
        for phase, counter in _FLOW_ENDINGS.items():
            counter.read_from(partial(self._rows, phase))

    def phase_entered(self, namespace: str, phase: str) -> None:
        if phase in self._counts and namespace in self._flows:
            self._counts[phase][namespace] += 1

    def _rows(self, phase: str) -> list[Row]:
        return [(namespace, self._counts[phase][namespace]) for namespace in self._flows]

    def _flow_changed(self, key: Key, old: Source[JobFlow] | None, new: Source[JobFlow] | None) -> None:
        self._flows[key.namespace] += (new is not None) - (old is not None)
        if not self._flows[key.namespace]:
            for counts in (self._flows, *self._counts.values()):
                del counts[key.namespace]
