"""Shows autoscalers only as many of the jobs that fit no node as their queues could take."""

from bisect import bisect_left, insort

from pumice_scheduler.actions.admission.seats import Seats
from pumice_scheduler.engine.charges import Hold
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.policy import OrderKey, Policy
from pumice_scheduler.engine.queues import Queue
from pumice_scheduler.engine.reasons import Change, Code, Wait
from pumice_scheduler.engine.resources import PODS, Resources, Tally, add, quantity
from pumice_scheduler.engine.state import State

_JOBS = "running jobs"


class Misfits:
    def __init__(self, state: State, policy: Policy) -> None:
        self._state, self._policy = state, policy
        self._tracker = state.track()
        self._by_queue: dict[Queue, list[tuple[OrderKey, Job]]] = {}
        self._filed: dict[Job, tuple[Queue, OrderKey]] = {}
        self._shown: dict[Job, None] = {}
        """Those that are, or may be, MISFIT and not SURPLUS."""
        self._waits: dict[Queue, Wait] = {}
        self._limiting: set[Queue] = set()
        """The queues whose limits decided the last marking."""
        self._changed = False

    def refile(self, job: Job) -> None:
        if was_filed := job in self._filed:
            queue, order = self._filed.pop(job)
            line = self._by_queue[queue]
            del line[bisect_left(line, (order,))]
            if not line:
                del self._by_queue[queue]
                self._waits.pop(queue, None)
            self._shown.pop(job, None)
            self._changed = True
        if job.admitted and job.hold in (Hold.MISFIT, Hold.SURPLUS):
            self._filed[job] = queue, order = job.queue, self._policy.job_order(job)
            insort(self._by_queue.setdefault(queue, []), (order, job))
            if job.hold is Hold.MISFIT:
                self._shown[job] = None
            self._changed = True
        elif was_filed:
            self._state.announce(Change.QUEUES)  # it may have kept others from getting their pods

    def has_some_of(self, queue: Queue) -> bool:
        return queue in self._by_queue

    def jobs(self) -> list[Job]:
        return list(self._filed)

    def wait(self, job: Job) -> Wait | None:
        """Why a SURPLUS job waits."""
        return self._waits.get(job.queue)

    def mark(self, seats: Seats) -> None:
        """Decide anew which are SURPLUS, if they or their queues have changed."""
        changed = self._changed or self._tracker.changes & Change.QUEUES or self._may_have_less_room()
        self._changed, self._tracker.changes = False, Change.NONE
        self._tracker.jobs.clear()
        if not self._filed:
            self._limiting.clear()
        if not (changed and self._filed):
            return
        taken = {each: _taken(each, seats) for queue in self._by_queue for each in queue.lineage}
        self._limiting = set(filter(_limits, taken))
        shown = {job: None for queue in sorted(self._by_queue, key=_name) for job in self._within(queue, taken)}
        for job in self._shown | shown:
            if (hold := Hold.MISFIT if job in shown else Hold.SURPLUS) is not job.hold:
                job.hold = hold
                self._state.touch(job)
        self._shown = shown

    def _may_have_less_room(self) -> bool:
        """A queue announces only that it holds less, not that it holds more."""
        jobs = self._tracker.jobs if self._limiting else ()
        return any(job.in_queue and not self._limiting.isdisjoint(job.in_queue.lineage) for job in jobs)

    def _within(self, queue: Queue, taken: dict[Queue, Tally]) -> list[Job]:
        limits = {each: limit for each in queue.lineage if (limit := _limits(each))}
        within = []
        for _, job in self._by_queue[queue]:
            needs = {**(job.spec.min_resources or job.request), _JOBS: 1}
            if not (passed := _first_passed(needs, taken, limits)):
                within.append(job)
                for each in limits:
                    add(taken[each], needs)
                continue
            limited, name = passed
            self._waits[queue] = _wait(limited, name, taken[limited].get(name, 0), limits[limited][name])
            if not _first_passed(needs, {}, limits):  # a job that could never run does not stand in the others' way
                break
        return within


def _name(queue: Queue) -> str:
    return queue.name


def _taken(queue: Queue, seats: Seats) -> Tally:
    taken = {**queue.subtree.allocated, _JOBS: seats.taken(queue)}
    add(taken, queue.subtree.inqueue)
    return taken


def _limits(queue: Queue) -> Resources:
    limits = {name: limit for name, limit in queue.spec.capability.items() if name != PODS}
    cap = queue.spec.entry.limits.max_running_jobs
    return limits if cap is None else limits | {_JOBS: cap}


def _first_passed(
    needs: Resources, taken: dict[Queue, Tally], limits: dict[Queue, Resources]
) -> tuple[Queue, str] | None:
    for queue, of_queue in limits.items():
        for name, limit in of_queue.items():
            if name in needs and taken.get(queue, {}).get(name, 0) + needs[name] > limit:
                return queue, name
    return None


def _wait(queue: Queue, name: str, taken: int, limit: int) -> Wait:
    kind = "cap" if name == _JOBS else "capability"
    figures = f"{quantity(name, taken)} of {quantity(name, limit)} {name} are taken or due to jobs ahead"
    message = f"its pods do not fit the nodes, but with more nodes queue {queue.name} would pass its {kind}: {figures}"
    return Wait(message, Code.WAITING_FOR_QUEUE)
