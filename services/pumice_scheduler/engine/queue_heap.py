"""Finds the first queue in order, while placements keep changing the order."""

import heapq
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from pumice_scheduler.engine.queues import Queue

_Order = tuple[Any, ...]


class TreeOrder(tuple[tuple[float, ...], ...]):
    """A queue's sort key in a tree: one step for each branch that it lies on, from the top, and then its own.

    The last number of a branch's step tells that branch from its siblings, and does not change within a cycle.
    """

    __slots__ = ()


@dataclass(eq=False, slots=True)
class _Branch:
    mark: Hashable
    heap: list[tuple[_Order, "_Branch | Queue"]] = field(default_factory=list)
    branches: dict[Hashable, "_Branch"] = field(default_factory=dict)


class QueueHeap:
    """One heap for each branch, so that a placement moves the branch, and not every queue on it.

    Only the first queue's key is read again. The others' keys may rise meanwhile, but one that falls is not noticed.
    """

    def __init__(self, order: Callable[[Queue], _Order]) -> None:
        self._order = order
        self._top = _Branch(None)
        self._size = 0

    def add(self, queue: Queue) -> None:
        marks, orders = _steps(self._order(queue))
        branch = self._top
        for mark, order in zip(marks, orders, strict=False):
            if mark not in branch.branches:
                branch.branches[mark] = _Branch(mark)
                heapq.heappush(branch.heap, (order, branch.branches[mark]))
            branch = branch.branches[mark]
        heapq.heappush(branch.heap, (orders[-1], queue))
        self._size += 1

    def first(self) -> Queue | None:
        while self._size:
            path, queue = self._descend()
            if self._size == 1:
                return queue
            marks, orders = _steps(self._order(queue))
            if marks != [branch.mark for branch in path[1:]]:
                self.remove_first()
                self.add(queue)
                continue
            stale = [(branch, order) for branch, order in zip(path, orders, strict=True) if branch.heap[0][0] != order]
            if not stale:
                return queue
            for branch, order in stale:
                heapq.heapreplace(branch.heap, (order, branch.heap[0][1]))
        return None

    def remove_first(self) -> None:
        """The queue that `first` has just given."""
        self._size -= 1
        for branch in reversed(self._descend()[0]):
            _, emptied = heapq.heappop(branch.heap)
            if isinstance(emptied, _Branch):
                del branch.branches[emptied.mark]
            if branch.heap:
                return

    def _descend(self) -> tuple[list[_Branch], Queue]:
        path = [self._top]
        while isinstance(head := path[-1].heap[0][1], _Branch):
            path.append(head)
        return path, head


def _steps(key: _Order) -> tuple[list[Hashable], list[_Order]]:
    """The branches of a key, and its order within each heap on the way. What precedes a TreeOrder is a branch too."""
    for index, part in enumerate(key):
        if type(part) is TreeOrder:
            before, (*branches, own) = key[:index], part
            marks: list[Hashable] = [before, *(step[-1] for step in branches)]
            return marks, [before, *((step,) for step in branches), (own, *key[index + 1 :])]
    return [], [key]
