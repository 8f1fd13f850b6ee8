"""The metrics of HyperJobs. Each series is read off the cache, and so goes with its object."""

from collections import Counter

from pumice.api.hyperjob import HyperJob, HyperJobPhase
from pumice.kube.store import Store
from pumice.runtime.metrics import LiveMetric, Row
from pumice_controllers.dispatcher.hyperjob.status import recorded_states
from pumice_controllers.owners.source import Source

_HYPER_JOBS = LiveMetric("pumice_hyperjobs", "HyperJobs in each phase", ["phase"])
_JOBS = LiveMetric(
    "pumice_hyperjob_jobs", "The jobs of a HyperJob that has not ended, by their phase", ["hyperjob", "phase"]
)


def count_hyper_jobs(sources: Store[Source[HyperJob]]) -> None:
    def by_phase() -> list[Row]:
        counts = Counter(each.resource.status.state.phase or HyperJobPhase.PENDING for each in sources.values())
        return [(phase.value, counts[phase]) for phase in HyperJobPhase]

    def jobs() -> list[Row]:
        return [
            (str(key), phase, count)
            for key, source in sources.items()
            if not source.resource.status.has_ended
            for phase, count in Counter(each.phase for each in recorded_states(source.resource.status).values()).items()
        ]

    _HYPER_JOBS.read_from(by_phase)
    _JOBS.read_from(jobs)
