"""`dequeueStrategy: fifo`: jobs are admitted in order, and start in order.

The jobs that hold quota are always the first of their line. Otherwise the head could wait for quota that is held by a
job that waits for the head.
"""

from bisect import bisect_left, insort
from dataclasses import dataclass, field
from itertools import islice, takewhile

from pumice_scheduler.engine.charges import Hold
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.obstacles import obstacle
from pumice_scheduler.engine.ordering import Ordering
from pumice_scheduler.engine.policy import OrderKey, Policy
from pumice_scheduler.engine.queues import Queue
from pumice_scheduler.engine.reasons import Code, Wait
from pumice_scheduler.engine.state import State

# A reason that names the head has to be rewritten at every start, so only this many jobs get one.
_TOLD_OF_THE_HEAD = 20


@dataclass(eq=False, slots=True)
class _FifoLine:
    queue: Queue
    jobs: list[tuple[OrderKey, Job]] = field(default_factory=list)
    front: list[Job] = field(default_factory=list)
    """The head, and the jobs that were told its name."""
    next_in: Job | None = None
    """The first that holds no quota."""


class Fifo:
    def __init__(self, state: State, policy: Policy) -> None:
        self._state, self._ordering = state, Ordering(policy)
        self._lines: dict[Queue, _FifoLine] = {}
        self.filed: dict[Job, tuple[_FifoLine, OrderKey]] = {}

    def refusal(self, job: Job) -> Wait | None:
        """Why the job may not be given a hold yet."""
        return job.behind if job in self.filed and self.filed[job][0].next_in is not job else None

    def refile(self, jobs: list[Job]) -> None:
        changed: dict[_FifoLine, list[Job]] = {}
        for job in jobs:
            if old := self.filed.pop(job, None):
                del old[0].jobs[bisect_left(old[0].jobs, (old[1],))]
                changed.setdefault(old[0], [])
            if self._is_in_line(job):
                line = self._lines.get(job.queue) or self._lines.setdefault(job.queue, _FifoLine(job.queue))
                # Room that a job holds for one cycle would count as its share, and cost it its place.
                order = old[1] if old and job.allocated else (not job.reserved, *self._ordering.in_lane(job))
                insort(line.jobs, (order, job))
                self.filed[job] = line, order
                changed.setdefault(line, []).append(job)
            else:
                self._tell(job, None)
        for line, newcomers in changed.items():
            for job in newcomers:
                self._keep_holders_first(line, job)
            self._advance(line, newcomers)

    def _is_in_line(self, job: Job) -> bool:
        if obstacle(self._state, job) or not job.queue.spec.entry.fifo:
            return False
        return not (job.is_underway or job.claiming or (job.admitted and job.hold is Hold.LAPSED))

    def _keep_holders_first(self, line: _FifoLine, job: Job) -> None:
        position = bisect_left(line.jobs, (self.filed[job][1],))
        if _holds(job):
            if position == 0 or _holds(line.jobs[position - 1][1]):
                return
        else:
            position += 1
        for other in takewhile(_holds, (line.jobs[index][1] for index in range(position, len(line.jobs)))):
            other.hold = Hold.AWAITED
            self._state.touch(other)

    def _advance(self, line: _FifoLine, newcomers: list[Job]) -> None:
        if not line.jobs:
            del self._lines[line.queue]
            return
        head, *near = front = [job for _, job in islice(line.jobs, 1 + _TOLD_OF_THE_HEAD)]
        rule = f"queue {line.queue.name} starts its jobs in order (dequeueStrategy fifo), and this one waits behind"
        named = Wait(f"{rule} {head.key}", Code.WAITING_FOR_QUEUE)
        far = Wait(f"{rule} more than {_TOLD_OF_THE_HEAD} others", Code.WAITING_FOR_QUEUE)
        stayers = [job for job in line.front if job in self.filed and self.filed[job][0] is line]
        waits = {**dict.fromkeys(stayers + newcomers, far), **dict.fromkeys(near, named), head: None}
        for job, wait in waits.items():
            self._tell(job, wait)
        line.front = front
        holders = bisect_left(line.jobs, True, key=lambda entry: not _holds(entry[1]))
        next_in = line.jobs[holders][1] if holders < len(line.jobs) else None
        if next_in and next_in is not line.next_in:
            self._state.touch(next_in)
        line.next_in = next_in

    def _tell(self, job: Job, behind: Wait | None) -> None:
        if job.behind != behind:
            job.behind = behind
            self._state.touch(job)


def _holds(job: Job) -> bool:
    return job.admitted and job.hold is Hold.HELD
