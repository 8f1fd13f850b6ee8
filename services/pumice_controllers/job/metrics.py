"""The job controller's metrics, under Volcano's names."""

from prometheus_client import Histogram

from pumice.api.job import JobPhase
from pumice.runtime.metrics import geometric_buckets, plain_counter
from pumice_controllers.job.views import JobView

_LABELS = ("job_name", "queue_name")
_ENDINGS = {
    JobPhase.COMPLETED: plain_counter("volcano_job_completed_phase_count", "Times that a job completed", _LABELS),
    JobPhase.FAILED: plain_counter("volcano_job_failed_phase_count", "Times that a job failed", _LABELS),
}
_POD_CREATION = Histogram(
    "volcano_controller_job_to_pod_creation_latency_milliseconds",
    "Time from a job's creation to that of each of its pods",
    buckets=geometric_buckets(50, 60_000, 30),
)


def phase_entered(job: JobView, phase: JobPhase) -> None:
    if counter := _ENDINGS.get(phase):
        counter.labels(str(job.key), job.spec.queue).inc()


def pod_created(job: JobView, now: float) -> None:
    _POD_CREATION.observe(max(now - job.created_at, 0) * 1000)


def job_removed(job: JobView) -> None:
    for counter in _ENDINGS.values():
        counter.remove(str(job.key), job.spec.queue)
