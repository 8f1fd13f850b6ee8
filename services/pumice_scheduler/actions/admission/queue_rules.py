"""Follows the queues that have rules of entry. The jobs of other queues cost next to nothing."""

from collections.abc import Collection
from typing import NamedTuple

from pumice.api.queue_limits import QueueLimits
from pumice_scheduler.actions.admission.fifo import Fifo
from pumice_scheduler.actions.admission.seats import Seats
from pumice_scheduler.engine.charges import Hold
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.policy import Policy
from pumice_scheduler.engine.queues import Queue
from pumice_scheduler.engine.reasons import Change, Wait
from pumice_scheduler.engine.state import State

_NO_LIMITS = QueueLimits()


class _Rules(NamedTuple):
    fifo: bool
    limits: list[tuple[Queue, QueueLimits]]
    """Its own and its ancestors'."""
    capped: list[Queue]


_NO_RULES = _Rules(False, [], [])


class QueueRules:
    def __init__(self, state: State, policy: Policy) -> None:
        self._state = state
        self._tracker = state.track()
        self.seats, self.fifo = Seats(state), Fifo(state, policy)
        self._revision = -1
        self._rules: dict[Queue, _Rules] = {}
        self._had_rules = True
        """Whether jobs may still bear the marks of rules that have gone, as under an earlier configuration."""

    def catch_up(self) -> None:
        changes, self._tracker.changes = self._tracker.changes, Change.NONE
        if self._revision != self._state.queues.revision:
            self._follow_queues()
        if not (self._rules or self._had_rules):
            self._tracker.jobs.clear()
            return
        if changes & Change.ORDER:
            self._tracker.jobs |= dict.fromkeys(self.fifo.filed)
        self._had_rules = bool(self._rules)
        ordered = []
        for job in self._tracker.take_jobs():
            rules = self._of(job)
            self.seats.refile(job, rules.capped)
            if rules.fifo or job.behind or job in self.fifo.filed:
                ordered.append(job)
        if ordered:
            self.fifo.refile(ordered)
            # Some may have lost their holds, and with them their seats.
            self.catch_up()

    def seat_refusal(self, job: Job, ignored: Collection[Job] = ()) -> Wait | None:
        return self.seats.refusal(job, self._of(job).capped, ignored) if self._rules else None

    def _of(self, job: Job) -> _Rules:
        return self._rules.get(job.in_queue, _NO_RULES) if job.in_queue else _NO_RULES

    def _follow_queues(self) -> None:
        queues = self._state.queues
        old, self._revision = self._rules, queues.revision
        self._rules = {queue: rules for queue in queues.existing() if (rules := _read(queue)) != _NO_RULES}
        for queue in old | self._rules:
            rules = self._rules.get(queue, _NO_RULES)
            for job in queue.jobs if rules != old.get(queue, _NO_RULES) else ():
                if rules.capped and job.hold is Hold.HELD and not job.is_underway:
                    job.hold = Hold.AWAITED  # the cap may have fewer seats now
                self._state.touch(job)


def _read(queue: Queue) -> _Rules:
    limits = [(each, each.spec.entry.limits) for each in queue.lineage if each.spec.entry.limits != _NO_LIMITS]
    capped = [each for each, of_each in limits if of_each.max_running_jobs is not None]
    return _Rules(queue.spec.entry.fifo, limits, capped)
