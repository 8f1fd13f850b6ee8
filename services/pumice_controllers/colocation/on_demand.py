"""A cache that exists only while it is needed."""

import asyncio
from collections.abc import Callable
from typing import Generic

from pumice.kube.informer import Informer
from pumice.kube.store import T
from pumice.runtime.health import Health


class OnDemand(Generic[T]):
    def __init__(self, health: Health, make: Callable[[], Informer[T]]) -> None:
        self.cache: Informer[T] | None = None
        self._health, self._make = health, make
        self._task: asyncio.Task[None] | None = None

    def start(self) -> Informer[T]:
        if self.cache is None:
            self.cache = self._make()
            self._health.own_caches.append(self.cache)
            self._task = asyncio.create_task(self.cache.run())
        return self.cache

    def stop(self) -> None:
        if self.cache and self._task:
            self._task.cancel()
            self._health.own_caches.remove(self.cache)
            self.cache = self._task = None
