"""Decides when jobs and queues are reported. States that pass in a moment are not worth a write."""

from pumice_scheduler.engine.cycle import Cycle
from pumice_scheduler.engine.decisions import JobSamples, QueueReport, Standing
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.obstacles import obstacle
from pumice_scheduler.engine.queue_problems import problems
from pumice_scheduler.engine.queues import Queue
from pumice_scheduler.engine.resources import Tally
from pumice_scheduler.engine.statuses import JobStatus
from pumice_scheduler.engine.timers import Timers
from pumice_scheduler.engine.wishes import Warnings

QUIET_SECONDS = 0.3
"""A job is reported once it has not changed for this long ..."""
LONGEST_DELAY_SECONDS = 3.0
"""... or after this long, if it keeps changing."""
QUEUE_DELAY_SECONDS = 0.5


class Reporter:
    def __init__(self) -> None:
        self._timers: Timers[Job] = Timers()
        self._changed: dict[Job, tuple[float, float]] = {}
        """When each unreported job first and last changed."""
        self._queues_due: float | None = None
        self._cluster_size: Tally = {}
        self._warnings = Warnings()

    def next_deadline(self) -> float | None:
        return min((due for due in (self._timers.next_deadline(), self._queues_due) if due is not None), default=None)

    def report(self, cycle: Cycle) -> None:
        state, now = cycle.state, cycle.state.now
        for job in cycle.admitted:
            if not job.tasks:
                cycle.emit(JobStatus(state, cycle.policy, job).of_group(urgent=True))
        for job in state.unreported:
            self._changed[job] = self._changed.get(job, (now, now))[0], now
            self._timers.set(job, now + QUIET_SECONDS)
        state.unreported.clear()
        for job in self._timers.due(now):
            first, last = self._changed[job]
            if (due := min(last + QUIET_SECONDS, first + LONGEST_DELAY_SECONDS)) > now:
                self._timers.set(job, due)
            else:
                del self._changed[job]
                self._report_job(cycle, job)
        if state.queues.unreported and self._queues_due is None:
            self._queues_due = now + QUEUE_DELAY_SECONDS
        if self._queues_due is not None and self._queues_due <= now:
            self._queues_due, state.queues.unreported = None, False
            self._report_queues(cycle)
            self._resample_jobs(cycle)

    def _report_job(self, cycle: Cycle, job: Job) -> None:
        status = JobStatus(cycle.state, cycle.policy, job)
        if job.unplaced:
            cycle.emit(status.of_pods())
        if job.info:
            cycle.emit(status.of_group())
        if warning := self._warnings.review(cycle.state, cycle.policy, job):
            cycle.emit(warning)

    def _report_queues(self, cycle: Cycle) -> None:
        for queue in cycle.state.queues.existing():
            samples = cycle.policy.queue_samples(queue)
            cycle.emit(QueueReport(queue.name, cycle.policy.queue_allocated(queue), samples, _standing(cycle, queue)))

    def _resample_jobs(self, cycle: Cycle) -> None:
        """A job's share moves with the size of the cluster."""
        state = cycle.state
        if state.nodes.total != self._cluster_size:
            resized = {name for name, _ in state.nodes.total.items() ^ self._cluster_size.items()}
            self._cluster_size = dict(state.nodes.total)
            concerned = (job for job in state.jobs.values() if not resized.isdisjoint(job.allocated))
            holders = (job for job in concerned if not obstacle(state, job))
            cycle.emit(JobSamples({job.key: cycle.policy.job_samples(job) for job in holders}))


def _standing(cycle: Cycle, queue: Queue) -> Standing:
    plugins = (plugin for tier in cycle.policy.taking_part("queue_standing") for plugin in tier)
    given = [standing for plugin in plugins if (standing := plugin.queue_standing(queue)) is not None]
    figures = min(given, key=lambda standing: standing.deserved is None, default=Standing())
    names = [member.name for member in cycle.policy.members]
    general = problems(queue, cycle.state.queues.children(queue), names, is_limited=figures.share is not None)
    return figures._replace(problems=(*general, *(problem for standing in given for problem in standing.problems)))
