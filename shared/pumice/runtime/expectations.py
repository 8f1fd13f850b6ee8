"""Remembers writes that the cache does not show yet, so that a reconciler does not repeat them."""

import time
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Owner = TypeVar("Owner", bound=Hashable)
Child = TypeVar("Child", bound=Hashable)

# A last resort, so that no expectation can stand for ever.
EXPIRY_SECONDS = 60.0


class Expectations(Generic[Owner, Child]):
    """Keep one for creates and one for deletes. Expect before writing: the event can outrun the response."""

    def __init__(self, expiry: float = EXPIRY_SECONDS, clock: Callable[[], float] = time.monotonic) -> None:
        self._expiry, self._clock = expiry, clock
        self._deadlines: dict[Owner, dict[Child, float]] = {}

    def expect(self, owner: Owner, child: Child) -> None:
        self._deadlines.setdefault(owner, {})[child] = self._clock() + self._expiry

    def settle(self, owner: Owner, child: Child) -> None:
        """The cache shows the write, or the write is known to have failed."""
        if children := self._deadlines.get(owner):
            children.pop(child, None)
            if not children:
                del self._deadlines[owner]

    def settle_before(self, instant: float) -> bool:
        """For a list that began then: what it lacks has gone again, and no event will come. Says if any was open."""
        latest = instant + self._expiry
        older = [(owner, child) for owner, due in self._deadlines.items() for child in due if due[child] < latest]
        for owner, child in older:
            self.settle(owner, child)
        return bool(older)

    def pending(self, owner: Owner) -> set[Child]:
        now = self._clock()
        for child in [child for child, deadline in self._deadlines.get(owner, {}).items() if deadline <= now]:
            self.settle(owner, child)
        return set(self._deadlines.get(owner, ()))

    def seconds_to_expiry(self, owner: Owner) -> float | None:
        """When to look again if no event comes; None if nothing is expected."""
        children = self._deadlines.get(owner)
        return max(0.0, min(children.values()) - self._clock()) if children else None

    def forget(self, owner: Owner) -> None:
        self._deadlines.pop(owner, None)
