from collections.abc import Iterable

from pumice_scheduler.engine.decisions import Sample
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.plugin import Plugin
from pumice_scheduler.engine.resources import dominant_share


class DominantResourceFairness(Plugin):
    """The job that holds the smallest share of its most used resource goes first."""

    def job_order(self, job: Job) -> float:
        return dominant_share(job.allocated, self.state.nodes.total)

    def job_samples(self, job: Job) -> Iterable[Sample]:
        yield Sample("job_share", self.job_order(job))
