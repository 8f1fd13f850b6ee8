"""Deadlines in the engine's own time."""

import heapq
import itertools
from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)


class Timers(Generic[T]):
    """Each subject has one deadline, the earliest that was set. Whoever is woken sets the next one."""

    def __init__(self) -> None:
        self._deadlines: dict[T, float] = {}
        self._heap: list[tuple[float, int, T]] = []
        self._serials = itertools.count()

    def set(self, subject: T, deadline: float) -> None:
        if subject not in self._deadlines or deadline < self._deadlines[subject]:
            self._deadlines[subject] = deadline
            heapq.heappush(self._heap, (deadline, next(self._serials), subject))

    def next_deadline(self) -> float | None:
        while self._heap and self._deadlines.get(self._heap[0][2]) != self._heap[0][0]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else None

    def due(self, now: float) -> Iterator[T]:
        while (deadline := self.next_deadline()) is not None and deadline <= now:
            _, _, subject = heapq.heappop(self._heap)
            del self._deadlines[subject]
            yield subject
