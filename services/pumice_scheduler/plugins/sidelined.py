"""The requests of jobs that no share would start. Counted as demand, they would keep that much of the cluster idle."""

from pumice_scheduler.engine.charges import Hold
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.obstacles import obstacle
from pumice_scheduler.engine.queues import Queue
from pumice_scheduler.engine.reasons import Change
from pumice_scheduler.engine.resources import Resources, Tally, add
from pumice_scheduler.engine.state import State


class Sidelined:
    def __init__(self, state: State) -> None:
        self._state = state
        self._tracker = state.track()
        self.jobs: dict[Job, tuple[Queue, Resources]] = {}
        self.requests: dict[Queue, Tally] = {}

    def catch_up(self) -> bool:
        """Returns whether the requests have changed."""
        if not self._tracker.jobs:
            return False
        changed = False
        for job in self._tracker.take_jobs():
            old, new = self.jobs.pop(job, None), None
            if self._is_sidelined(job):
                new = self.jobs[job] = job.queue, dict(job.request)
            if old != new:
                changed = True
                for entry, times in ((old, -1), (new, 1)):
                    if entry:
                        self._count(*entry, times)
        if changed:
            self._state.queues.unreported = True
            self._state.announce(Change.QUEUES)
        return changed

    def _count(self, queue: Queue, request: Resources, times: int) -> None:
        add(self.requests.setdefault(queue, {}), request, times)
        if not self.requests[queue]:
            del self.requests[queue]

    def _is_sidelined(self, job: Job) -> bool:
        if job.holds_quota or not (job.info and job.request):
            return False
        if job.behind or obstacle(self._state, job) or (job.admitted and job.hold is not Hold.AWAITED):
            return True
        # Under a cap on running jobs, those that hold quota are those that have a seat.
        return any(queue.spec.entry.limits.max_running_jobs is not None for queue in job.queue.lineage)
