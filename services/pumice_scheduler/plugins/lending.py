"""What one queue may take back from the others. Proportion and capacity differ only in what each deserves."""

from collections.abc import Iterable, Mapping, Sequence

from pumice_scheduler.engine.bids import VictimRule
from pumice_scheduler.engine.capabilities import ANY_RELIEF, Limits, figures, short
from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.queues import Queue
from pumice_scheduler.engine.reasons import Wait
from pumice_scheduler.engine.resources import PODS, Resources, Tally, excess

Shares = Mapping[Queue, Limits]
"""What each queue deserves, without the number of pods."""


def least(job: Job) -> Resources:
    """What a job needs to start. Without `minResources`, its pods are taken to be alike."""
    pods = max(1, job.request.get(PODS, 0))
    minimum = min(pods, max(1, job.spec.min_member))
    return job.spec.min_resources or {name: amount * minimum // pods for name, amount in job.request.items()}


def beyond_share(queue: Queue, held: Resources, needs: Resources, deserved: Limits) -> Wait | None:
    """Why the queue has no right to this much more. Whoever has the right cannot be a victim afterwards."""
    if not any(name in deserved for name in needs):
        names = " or ".join(name for name in needs if name != PODS) or "what the job asks for"
        return Wait(f"queue {queue.name} deserves no share of {names}", ends_on=ANY_RELIEF)
    if passed := short(needs, held, deserved):
        message = f"queue {queue.name} would pass its deserved share: {figures(needs, held, passed)}"
        return Wait(message, ends_on=ANY_RELIEF)
    return None


def _is_above(held: Resources, deserved: Limits) -> bool:
    for name, amount in held.items():  # noqa: SIM110 - it runs for every queue, and a generator costs more than the test
        if amount > deserved.get(name, 0) and name != PODS:
            return True
    return False


class Holdings:
    """What queues have on nodes, less the victims so far. Make it before the first victim is taken."""

    def __init__(self, queues: Iterable[Queue], claimant: Queue) -> None:
        self._claimant = claimant
        self._unbound = {
            queue: excess(queue.subtree.allocated, queue.subtree.committed)
            for queue in queues
            if queue.subtree.allocated != queue.subtree.committed
        }
        """Room that is only held for waiting pods. It puts no queue above its share."""
        self._guarded: dict[Queue, list[Queue]] = {}

    def of(self, queue: Queue) -> Resources:
        unbound = self._unbound.get(queue)
        return excess(queue.subtree.allocated, unbound) if unbound else queue.subtree.allocated

    def can_spare(self, task: Task) -> bool:
        """Whether every guarantee above the task holds without it."""
        for queue in self._guarantors(task.job.queue):
            held, requests = self.of(queue), task.shape.requests
            for name, amount in queue.spec.guarantee.items():
                if name in requests and held.get(name, 0) - requests[name] < amount:
                    return False
        return True

    def keeps_guarantees(self, queue: Queue) -> bool:
        return all(
            self.of(each).get(name, 0) >= min(amount, each.subtree.committed.get(name, 0))
            for each in self._guarantors(queue)
            for name, amount in each.spec.guarantee.items()
        )

    def spare(self, queue: Queue) -> Tally:
        """The most that the guarantees let it give."""
        spare = dict(queue.committed)
        for each in self._guarantors(queue):
            above = excess(self.of(each), each.spec.guarantee)
            spare = {name: min(amount, above[name]) for name, amount in spare.items() if name in above}
        return spare

    def _guarantors(self, queue: Queue) -> list[Queue]:
        """An ancestor that the claimant shares loses nothing."""
        if queue not in self._guarded:
            shared = self._claimant.lineage[1:]
            self._guarded[queue] = [each for each in queue.lineage if each.spec.guarantee and each not in shared]
        return self._guarded[queue]


class Lenders:
    """Whom one claimant may take from."""

    def __init__(self, queues: Sequence[Queue], shares: Shares, claimant: Queue, entitled: Queue, levels: int) -> None:
        """`entitled` is the claimant or the ancestor whose share gives the right. `levels` is ancestorReclaimLevel."""
        self._shares, self._levels = shares, levels
        self._claimant, self._entitled = claimant, entitled
        self._holdings = Holdings(queues, claimant)
        self._judged: dict[Queue, list[Queue]] = {}

    def rule(self, wanted: Resources | None) -> VictimRule:
        """With `wanted`, a victim must request one of those resources."""
        names = None if wanted is None else frozenset(wanted) - {PODS}

        def allows(task: Task) -> bool:
            return (names is None or not names.isdisjoint(task.shape.requests)) and self._is_borrowed(task)

        return VictimRule(queue=self._has_borrowed, task=allows, binds=True, keeps_share=self._keeps_share)

    def room(self) -> dict[Queue, Resources]:
        """An upper bound, since the last victim may take a queue far below its share."""
        holders = [queue for queue, share in self._shares.items() if _is_above(queue.committed, share)]
        spare = ((queue, self._holdings.spare(queue)) for queue in holders if self._has_borrowed(queue))
        return {queue: amounts for queue, amounts in spare if amounts}

    def _judges(self, queue: Queue) -> list[Queue]:
        """The queues that must all be above their shares."""
        if queue not in self._judged:
            ancestors = queue.lineage[1 : self._levels + 1]
            self._judged[queue] = [queue, *(a for a in ancestors if a.spec.parent and a not in self._claimant.lineage)]
        return self._judged[queue]

    def _held(self, queue: Queue, judge: Queue) -> Resources:
        held = self._holdings.of(judge)
        if judge is queue and queue.subtree.committed != queue.committed:
            # Its descendants have shares of their own.
            return {name: min(amount, queue.allocated.get(name, 0)) for name, amount in held.items()}
        return held

    def _has_borrowed(self, queue: Queue) -> bool:
        if queue is self._claimant or not queue.committed:
            return False
        # A department's right is no right against its own teams, who could use it in turn.
        if self._entitled is not self._claimant and self._entitled in queue.lineage:
            return False
        return all(_is_above(self._held(queue, judge), self._shares.get(judge, {})) for judge in self._judges(queue))

    def _is_borrowed(self, task: Task) -> bool:
        job, requests = task.job, task.shape.requests
        for judge in self._judges(job.queue):
            deserved, held = self._shares.get(judge, {}), self._held(job.queue, judge)
            for name, share in deserved.items():
                if name in requests and held.get(name, 0) > share:
                    break
            else:
                # The whole job counts: a launcher without GPUs is as entitled as its workers, which could reclaim.
                if not deserved.keys().isdisjoint(job.charge.committed):
                    return False
        return self._holdings.can_spare(task)

    def _keeps_share(self, queue: Queue) -> bool:
        """In the resources of which it had more."""
        return self._holdings.keeps_guarantees(queue) and all(
            self._held(queue, judge).get(name, 0) >= share
            for judge in self._judges(queue)
            for name, share in self._shares.get(judge, {}).items()
            if judge.subtree.committed.get(name, 0) > share
        )
