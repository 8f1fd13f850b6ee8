"""The cap on a queue's running jobs. A job takes its seat with its hold, before its pods are created."""

from collections.abc import Collection

from pumice.api.keys import MAX_RUNNING_JOBS
from pumice_scheduler.engine.charges import Hold
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.queues import Queue
from pumice_scheduler.engine.reasons import Change, Code, Wait
from pumice_scheduler.engine.state import State
from pumice_scheduler.engine.task_states import ACTIVE

_ENDS_ON = Change.QUEUES | Change.NODES


class Seats:
    def __init__(self, state: State) -> None:
        self._state = state
        self._seated: dict[Queue, dict[Job, None]] = {}
        """By queue that has a cap, with the jobs of its descendants."""
        self._seats_of: dict[Job, list[Queue]] = {}

    def refile(self, job: Job, capped: list[Queue]) -> None:
        """`capped` are the queues whose caps bind the job."""
        old, new = self._seats_of.pop(job, []), capped if capped and _takes_a_seat(job) else []
        for queue in old:
            if queue not in new:
                del self._seated[queue][job]
                if not self._seated[queue]:
                    del self._seated[queue]
                self._state.announce(Change.QUEUES)
        for queue in new:
            self._seated.setdefault(queue, {})[job] = None
        if new:
            self._seats_of[job] = new

    def taken(self, queue: Queue) -> int:
        return len(self._seated.get(queue, ()))

    def refusal(self, job: Job, capped: list[Queue], ignored: Collection[Job]) -> Wait | None:
        """Why the job cannot have a seat or, if it has one, cannot start.

        More jobs than the cap can be seated: others pass those that find no room, and a group whose pods had all
        finished needs no admission to get new ones.
        """
        for queue in capped:
            cap, seated = queue.spec.entry.limits.max_running_jobs, self._seated.get(queue, {})
            assert cap is not None
            taken = len(seated) - (job in seated) - sum(1 for other in ignored if other in seated)
            if taken >= cap and job in seated:
                taken = sum(1 for other in seated if other.claiming or other.count(ACTIVE))
            if taken >= cap:
                message = f"queue {queue.name} runs at most {cap} jobs at a time ({MAX_RUNNING_JOBS})"
                return Wait(f"{message}, and {taken} run or are about to", Code.WAITING_FOR_QUEUE, _ENDS_ON)
        return None


def _takes_a_seat(job: Job) -> bool:
    if job.count(ACTIVE) or job.claiming:
        return True
    return bool(job.unplaced) if job.started else job.admitted and job.hold is Hold.HELD
