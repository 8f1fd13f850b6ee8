"""Remembers writes that the cache does not show yet, so that a reconciler does not repeat them."""

import math
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

Owner = TypeVar("Owner", bound=Hashable)
Child = TypeVar("Child", bound=Hashable)

# A last resort, so that no expectation can stand for ever.
EXPIRY_SECONDS = 60.0


@dataclass(slots=True)
class _Write:
    deadline: float
    answered_at: float = math.inf


class Expectations(Generic[Owner, Child]):
    """Keep one for creates and one for deletes. Expect before writing: the event can outrun the response."""

    def __init__(self, expiry: float = EXPIRY_SECONDS, clock: Callable[[], float] = time.monotonic) -> None:
        self._expiry, self._clock = expiry, clock
        self._writes: dict[Owner, dict[Child, _Write]] = {}

    def expect(self, owner: Owner, child: Child) -> None:
        self._writes.setdefault(owner, {})[child] = _Write(self._clock() + self._expiry)

    def answered(self, owner: Owner, child: Child) -> None:
        """The server has made the write. Until then, even a list that began after it was sent may lack it."""
        if write := self._writes.get(owner, {}).get(child):
            write.answered_at = self._clock()

    def settle(self, owner: Owner, child: Child) -> None:
        """The cache shows the write, or the write is known to have failed."""
        if children := self._writes.get(owner):
            children.pop(child, None)
            if not children:
                del self._writes[owner]

    def settle_before(self, instant: float) -> bool:
        """For a list that began then: what it lacks has gone again, and no event will come. Says if any was open."""
        older = [
            (owner, child)
            for owner, writes in self._writes.items()
            for child, write in writes.items()
            if write.answered_at < instant
        ]
        for owner, child in older:
            self.settle(owner, child)
        return bool(older)

    def pending(self, owner: Owner) -> set[Child]:
        now = self._clock()
        for child in [child for child, write in self._writes.get(owner, {}).items() if write.deadline <= now]:
            self.settle(owner, child)
        return set(self._writes.get(owner, ()))

    def seconds_to_expiry(self, owner: Owner) -> float | None:
        """When to look again if no event comes; None if nothing is expected."""
        children = self._writes.get(owner)
        return max(0.0, min(write.deadline for write in children.values()) - self._clock()) if children else None

    def forget(self, owner: Owner) -> None:
        self._writes.pop(owner, None)
