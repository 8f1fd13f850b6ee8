from collections.abc import Iterable, Mapping
from functools import cached_property

from pumice_scheduler.engine.bids import Relief
from pumice_scheduler.engine.decisions import Sample, resource_samples
from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.plugin import Plugin, SortKey, Vote
from pumice_scheduler.engine.queues import Queue
from pumice_scheduler.engine.reasons import Change, Code, Wait
from pumice_scheduler.engine.resources import PODS, Resources, Tally, add, dominant_share, quantity
from pumice_scheduler.plugins.fair_shares import Claim, divide

_ANY_RELIEF = Change.QUEUES | Change.NODES


class Proportion(Plugin):
    """Shares the cluster among queues by weight, within each queue's guarantee and capability."""

    def begin_cycle(self) -> None:
        vars(self).pop("_deserved", None)
        vars(self).pop("_guaranteed", None)

    def queue_order(self, queue: Queue) -> SortKey:
        return -queue.spec.priority, self._share(queue)

    def job_enqueueable(self, job: Job, relief: Relief) -> Vote | Wait:
        queue, needs = job.queue, job.spec.min_resources
        if not queue.spec.is_open:
            return _not_open(queue)
        limits = {name: self._real_capability(queue, name) for name in needs if name != PODS}
        if not (short := _short(needs, queue.claimed, limits)):
            return Vote.PERMIT
        capped = _short(needs, queue.claimed, queue.spec.capability)
        insufficient = ", ".join(f"insufficient {name}" for name in short)
        limit = "its capability" if capped else "what the cluster has for it"
        figures = _figures(needs, queue.claimed, capped or short)
        message = (
            f"queue resource quota insufficient: {insufficient}. Queue {queue.name} is limited by {limit}: {figures}."
        )
        return Wait(message, Code.WAITING_FOR_QUEUE if capped else Code.UNSCHEDULABLE, _ANY_RELIEF)

    def queue_overused(self, queue: Queue) -> bool:
        deserved = self._deserved.get(queue, {})
        return all(share <= queue.allocated.get(name, 0) for name, share in deserved.items())

    def queue_room(self, task: Task) -> Wait | None:
        queue, needs, mending = task.job.queue, task.shape.requests, task.job.has_right_of_way
        if not queue.spec.is_open and not mending:
            return _not_open(queue)
        if queue.spec.capability and (capped := _short(needs, queue.allocated, queue.spec.capability)):
            message = f"queue {queue.name} is at its capability: {_figures(needs, queue.allocated, capped)}"
            return Wait(message, Code.WAITING_FOR_QUEUE, Change.QUEUES)
        # The pods of a broken gang are idle until it is whole, so a share that has shrunk since does not stop it.
        if not mending and (short := _short(needs, queue.allocated, self._deserved[queue])):
            message = f"queue {queue.name} is at its share of the cluster: {_figures(needs, queue.allocated, short)}"
            return Wait(message, ends_on=_ANY_RELIEF)
        return None

    def queue_samples(self, queue: Queue) -> Iterable[Sample]:
        yield from resource_samples("allocated", queue.allocated)
        yield from resource_samples("request", queue.request)
        yield from resource_samples("deserved", self._deserved.get(queue, {}))
        yield Sample("queue_share", self._share(queue))
        yield Sample("queue_overused", bool(queue.request) and self.queue_overused(queue))
        yield Sample("queue_weight", queue.spec.weight)

    def _share(self, queue: Queue) -> float:
        return dominant_share(queue.allocated, self._deserved.get(queue, {}))

    def _real_capability(self, queue: Queue, name: str) -> int:
        """Its capability, and no more than the cluster has beyond other queues' guarantees."""
        spare = max(0, self.state.nodes.total.get(name, 0) - self._guaranteed.get(name, 0))
        available = spare + queue.spec.guarantee.get(name, 0)
        return min(available, queue.spec.capability.get(name, available))

    @cached_property
    def _guaranteed(self) -> Resources:
        guaranteed: Tally = {}
        for queue in self.state.queues.by_name.values():
            add(guaranteed, queue.info.guarantee if queue.info else {})
        return guaranteed

    @cached_property
    def _deserved(self) -> dict[Queue, dict[str, float]]:
        """Has an entry for every resource that the queue asks for or is guaranteed."""
        queues = [queue for _, queue in sorted(self.state.queues.by_name.items()) if queue.info and queue.jobs]
        deserved: dict[Queue, dict[str, float]] = {queue: {} for queue in queues}
        for name in {name for queue in queues for name in (*queue.request, *queue.spec.guarantee)}:
            claims = [self._claim(queue, name) for queue in queues]
            for queue, share in zip(queues, divide(self.state.nodes.total.get(name, 0), claims), strict=True):
                if share or name in queue.request:
                    deserved[queue][name] = share
        return deserved

    def _claim(self, queue: Queue, name: str) -> Claim:
        ceiling = min(self._real_capability(queue, name), queue.request.get(name, 0))
        return Claim(queue.spec.weight, queue.spec.guarantee.get(name, 0), ceiling)


def _not_open(queue: Queue) -> Wait:
    return Wait(f"queue {queue.name} is {queue.spec.state}, not Open", Code.WAITING_FOR_QUEUE, Change.QUEUES)


def _short(needs: Resources, held: Resources, limits: Mapping[str, float]) -> dict[str, float]:
    """The limits that taking `needs` would pass. The number of pods is never limited."""
    return {
        name: limits[name]
        for name, need in needs.items()
        if name in limits and name != PODS and held.get(name, 0) + need > limits[name]
    }


def _figures(needs: Resources, held: Resources, limits: Mapping[str, float]) -> str:
    return "; ".join(
        f"it has {quantity(name, held.get(name, 0))} of {quantity(name, int(limit))} {name}"
        f" and this needs {quantity(name, needs[name])} more"
        for name, limit in limits.items()
    )
