"""A queue of keys that are waiting to be reconciled."""

import asyncio
import time
from collections.abc import Hashable
from typing import Generic, TypeVar

from prometheus_client import Counter, Gauge, Histogram

from pumice.kube.pacing import TokenBucket, doubling_delay

K = TypeVar("K", bound=Hashable)

FIRST_RETRY_SECONDS = 0.005
# Some faults, such as a full quota, end without an event. This is how late that can be noticed.
LONGEST_RETRY_SECONDS = 30.0
_RETRIES_PER_SECOND, _RETRY_BURST = 50, 200

_DEPTH = Gauge("pumice_workqueue_depth", "Keys that wait for a worker", ["controller"])
_ADDS = Counter("pumice_workqueue_adds_total", "Keys that were queued, not counting duplicates", ["controller"])
_RETRIES = Counter("pumice_workqueue_retries_total", "Keys that were put back after a failure", ["controller"])
_WAITED = Histogram(
    "pumice_workqueue_wait_seconds",
    "Time that a key waited for a worker",
    ["controller"],
    buckets=(0.001, 0.01, 0.1, 0.5, 1, 5, 15, 60, 300),
)


class WorkQueue(Generic[K]):
    """A key is queued at most once and held by one worker at a time. If added while held, it runs again after."""

    def __init__(self, name: str) -> None:
        self._ready: asyncio.Queue[K] = asyncio.Queue()
        self._wanted: dict[K, float] = {}
        """Each with the time at which it was added."""
        self._held: set[K] = set()
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._failures: dict[K, int] = {}
        self._retry_budget = TokenBucket(_RETRIES_PER_SECOND, _RETRY_BURST)
        self._adds, self._retries, self._waited = _ADDS.labels(name), _RETRIES.labels(name), _WAITED.labels(name)
        _DEPTH.labels(name).set_function(self._ready.qsize)

    def __len__(self) -> int:
        return self._ready.qsize()

    def add(self, key: K) -> None:
        if key not in self._wanted:
            self._wanted[key] = time.monotonic()
            self._adds.inc()
            if key not in self._held:
                self._ready.put_nowait(key)

    def add_after(self, key: K, seconds: float) -> None:
        """Of several delays for one key, the one that ends first counts."""
        if seconds <= 0:
            self.add(key)
            return
        loop = asyncio.get_running_loop()
        if timer := self._timers.get(key):
            if timer.when() <= loop.time() + seconds:
                return
            timer.cancel()
        # uvloop runs a shorter delay at once, and then gives no timer to compare with.
        self._timers[key] = loop.call_later(max(seconds, 0.001), self._timer_fired, key)

    def retry(self, key: K) -> None:
        """Add a key that has failed, later each time."""
        self._retries.inc()
        failures = self._failures[key] = self._failures.get(key, 0) + 1
        delay = doubling_delay(failures, FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS)
        if key not in self._timers:  # else events that keep waking a failing key would spend everyone's budget
            delay = max(delay, self._retry_budget.reserve(asyncio.get_running_loop().time()))
        self.add_after(key, delay)

    def forget_failures(self, key: K) -> None:
        self._failures.pop(key, None)

    async def get(self) -> K:
        key = await self._ready.get()
        self._waited.observe(time.monotonic() - self._wanted.pop(key))
        self._held.add(key)
        return key

    def done(self, key: K) -> None:
        self._held.remove(key)
        if key in self._wanted:
            self._ready.put_nowait(key)

    def _timer_fired(self, key: K) -> None:
        del self._timers[key]
        self.add(key)
