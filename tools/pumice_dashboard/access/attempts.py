"""Limits attempts to sign in, each of which a stranger can make us pass on to the API server."""

from collections import deque

from pumice_dashboard.access.memory import Clock

WINDOW_SECONDS = 60
MOST_FAILURES = 10
"""From one address."""
MOST_ATTEMPTS = 600
"""From everywhere, since the address that a proxy reports can be made up."""


class Attempts:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._recent: deque[tuple[float, str | None]] = deque()

    def admit(self, address: str) -> bool:
        """An attempt counts as failed from the start, or many could be made at once."""
        now = self._clock()
        while self._recent and now - self._recent[0][0] >= WINDOW_SECONDS:
            self._recent.popleft()
        failures = sum(earlier == address for _, earlier in self._recent)
        if failures >= MOST_FAILURES or len(self._recent) >= MOST_ATTEMPTS:
            return False
        self._recent.append((now, address))
        return True

    def succeeded(self, address: str) -> None:
        for index, (time, earlier) in reversed(list(enumerate(self._recent))):
            if earlier == address:
                self._recent[index] = time, None
                return
