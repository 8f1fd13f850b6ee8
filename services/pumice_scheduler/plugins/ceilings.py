"""How much each queue can have at most, once the guarantees of the others are held back."""

from collections.abc import Iterator, Sequence

from pumice_scheduler.engine.queues import Queue
from pumice_scheduler.engine.resources import Resources, Tally, add, quantity


def parent_of(queue: Queue) -> Queue | None:
    """A queue under a break in the tree keeps its parent. One in a cycle counts as being at the top."""
    if len(queue.lineage) > 1 and len(queue.lineage[1].lineage) < len(queue.lineage):
        return queue.lineage[1]
    return None


class Ceilings:
    """Volcano's real capability. It changes only with the Queues and the size of the cluster.

    Guarantees that add up to more than there is cannot be kept. They hold nothing back, or all others would starve.
    """

    def __init__(self, queues: Sequence[Queue], cluster: Resources | None) -> None:
        """Without `cluster`, only capabilities limit."""
        self._cluster = cluster
        top_down = sorted(queues, key=lambda queue: len(queue.lineage))
        self._below: dict[Queue | None, Tally] = {queue: {} for queue in (None, *queues)}
        """The guarantees of a queue's children, and under None those of the queues at the top."""
        self._guarantee: dict[Queue, Resources] = {}
        for queue in reversed(top_down):
            own, below = queue.spec.guarantee, self._below[queue]
            # A parent's guarantee includes its children's.
            self._guarantee[queue] = below | {name: max(amount, below.get(name, 0)) for name, amount in own.items()}
            add(self._below[parent_of(queue)], self._guarantee[queue])
        self._ceilings: dict[Queue | None, Resources] = {None: cluster or {}}
        for queue in top_down:
            self._ceilings[queue] = self._ceiling(queue)

    def of(self, queue: Queue) -> Resources:
        """It leaves out the resources that nothing limits, and those that the cluster lacks."""
        return self._ceilings[queue]

    def limits(self, queue: Queue, needs: Resources) -> Resources:
        ceiling = self._ceilings[queue]
        if self._cluster is None:
            return ceiling
        return {name: ceiling.get(name, 0) if name in self._cluster else 0 for name in needs}

    def floor(self, queue: Queue, name: str) -> int:
        """Its guarantee, if that can be kept."""
        amount = queue.spec.guarantee.get(name, 0)
        return amount if amount and self._can_keep(parent_of(queue), name) else 0

    def problems(self, queue: Queue) -> Iterator[str]:
        parent = parent_of(queue)
        for name in queue.spec.guarantee:
            if not self._can_keep(parent, name):
                total, there = quantity(name, self._below[parent][name]), quantity(name, self._there(parent, name) or 0)
                whole = f"queue {parent.name} can have" if parent and parent.spec.parent else "the cluster has"
                yield (
                    f"guarantees of {name} add up to {total} and exceed the {there} that {whole}:"
                    " they protect from reclaim, but hold nothing back from other queues"
                )

    def _there(self, parent: Queue | None, name: str) -> int | None:
        if self._cluster is not None and name not in self._cluster:
            return 0
        return self._ceilings[parent].get(name)

    def _can_keep(self, parent: Queue | None, name: str) -> bool:
        there = self._there(parent, name)
        return there is None or self._below[parent].get(name, 0) <= there

    def _ceiling(self, queue: Queue) -> Resources:
        parent, capability = parent_of(queue), queue.spec.capability
        ceiling = dict(self._ceilings[parent])
        for name, guaranteed in self._below[parent].items():
            if name in ceiling and guaranteed <= ceiling[name]:
                ceiling[name] -= guaranteed - self._guarantee[queue].get(name, 0)
        return ceiling | {name: min(limit, ceiling.get(name, limit)) for name, limit in capability.items()}
