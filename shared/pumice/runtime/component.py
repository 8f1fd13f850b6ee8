"""A part of a service that the manager runs, and the caches that it cannot or would rather not do without."""

import asyncio
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from pumice.kube.informer import Informer

WEDGED_AFTER_SECONDS = 300.0


@dataclass(frozen=True)
class Fault:
    """Something for /readyz to show. Only a blocking fault makes the service unready."""

    message: str
    hint: str
    blocking: bool = False


class Component(ABC):
    leader_only = True
    """Whether it runs on the leader alone, or on every replica."""
    kind = "controller"
    """What the log calls it."""

    def __init__(self, name: str, *, core: bool = True) -> None:
        self.name = name
        self.core = core
        """Whether the service is unready while this component waits."""
        self.required: list[Informer[Any]] = []
        self.optional: list[Informer[Any]] = []
        self._caches_ready = asyncio.Event()
        self._caches_ready.set()

    @abstractmethod
    async def run(self) -> None:
        """Work until cancelled. It is called before the caches have synced: see `caches_ready`."""

    def needs(self, informer: Informer[Any], *, required: bool = True) -> None:
        """Without a required cache the component waits. Without an optional one it runs, and checks `available`."""
        if informer not in self.required and informer not in self.optional:
            informer.on_state_change(self._cache_state_changed)
        caches = self.required if required else self.optional
        if informer not in caches:
            caches.append(informer)
        if self.waiting_for():
            self._caches_ready.clear()

    def waiting_for(self) -> list[Informer[Any]]:
        unavailable = [informer for informer in self.required if not informer.available]
        return unavailable + [informer for informer in self.optional if not informer.settled]

    async def caches_ready(self) -> None:
        """Wait until work is safe. Call it before each piece of work: a CRD or a right can go at any time."""
        while not self._caches_ready.is_set():
            await self._caches_ready.wait()

    def resync(self) -> None:  # noqa: B027 - optional hook
        """Called when a cache has come or gone and work is safe, which may change any earlier conclusion."""

    def faults(self) -> list[Fault]:
        return []

    def busy_seconds(self) -> float:
        """How long the oldest piece of work at hand has been running. Liveness fails when that is too long."""
        return 0.0

    def _cache_state_changed(self) -> None:
        if self.waiting_for():
            self._caches_ready.clear()
        else:
            self._caches_ready.set()
            self.resync()
