import asyncio

import pytest

from pumice.kube.informer import Informer
from pumice.kube.listwatch import CacheState


@pytest.fixture
async def elapse(monkeypatch):
    """Stops the event loop's clock. `await elapse(seconds)` moves it, and lets everything run that then can."""
    now = 0.0
    monkeypatch.setattr(asyncio.get_running_loop(), "time", lambda: now)

    async def elapse(seconds=0):
        nonlocal now
        now += seconds
        for _ in range(20):
            await asyncio.sleep(0)

    return elapse


class Cache(Informer):
    """An informer that the test feeds."""

    def __init__(self, kind, state=CacheState.SYNCED):
        super().__init__(None, kind, lambda raw: int(raw["value"]))
        self.feed.state = state

    def holds(self, name, value):
        self.put({"metadata": {"name": name, "uid": name, "resourceVersion": str(value)}, "value": value})

    def becomes(self, state):
        self.feed.state = state
        self._state_changed()


@pytest.fixture
def make_cache():
    return Cache
