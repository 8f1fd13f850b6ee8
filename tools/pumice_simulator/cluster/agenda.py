"""Virtual time, and the work that is due in it."""

import heapq
import itertools
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pumice.api.kinds import Kind
from pumice.api.objects import Key


class Chore(NamedTuple):
    """A look at one object. Like a reconciler, `work` goes by the state that it finds."""

    work: Callable[[Key], None]
    kind: Kind
    key: Key


class Agenda:
    def __init__(self, now: float) -> None:
        self.now = now
        self._ready: OrderedDict[Chore, None] = OrderedDict()
        self._times: dict[Chore, float] = {}
        self._heap: list[tuple[float, int, Chore]] = []
        self._serials = itertools.count()

    def soon(self, chore: Chore) -> None:
        """Before time moves on, and once however often it is asked for."""
        self._ready[chore] = None

    def at(self, chore: Chore, time: float | None) -> None:
        """Replaces the time that the chore had. None cancels it."""
        if time is None:
            self._times.pop(chore, None)
        elif self._times.get(chore) != time:
            self._times[chore] = time
            heapq.heappush(self._heap, (time, next(self._serials), chore))

    def next_time(self) -> float | None:
        return self.now if self._ready else self._first_timed()

    def due(self) -> Iterator[Chore]:
        """Includes those that become due meanwhile."""
        while True:
            while (time := self._first_timed()) is not None and time <= self.now:
                *_, chore = heapq.heappop(self._heap)
                del self._times[chore]
                self.soon(chore)
            if not self._ready:
                return
            yield self._ready.popitem(last=False)[0]

    def _first_timed(self) -> float | None:
        while self._heap and self._times.get(self._heap[0][2]) != self._heap[0][0]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else None
