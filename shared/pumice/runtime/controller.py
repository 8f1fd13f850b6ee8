"""Turns changes in caches into calls of a reconciler, and owns the retries, metrics and log context."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import structlog
from prometheus_client import Counter, Gauge, Histogram

from pumice.api.objects import Key
from pumice.kube.errors import Conflict, KubeError
from pumice.kube.informer import Informer
from pumice.runtime.component import Component
from pumice.runtime.workqueue import WorkQueue

log = structlog.get_logger()

T = TypeVar("T")

_RECONCILES = Counter("pumice_reconciles_total", "Reconciles: success, conflict or error", ["controller", "result"])
_SECONDS = Histogram("pumice_reconcile_duration_seconds", "Time that a reconcile took", ["controller"])
_LONGEST = Gauge("pumice_workqueue_longest_running_seconds", "Age of the oldest reconcile under way", ["controller"])


@dataclass(frozen=True)
class Result:
    requeue_after: float | None = None

    @classmethod
    def done(cls) -> Self:
        """Nothing more to do until something changes."""
        return cls()

    @classmethod
    def after(cls, seconds: float) -> Self:
        """Look again after this long at the latest. A change still brings the key back sooner."""
        return cls(seconds)


Reconcile = Callable[[Key], Awaitable[Result]]
"""Gets a key, never an event, and works from current state. If it raises, it is retried with backoff for ever."""


class Controller(Component):
    def __init__(self, name: str, reconcile: Reconcile, *, workers: int = 1, core: bool = True) -> None:
        super().__init__(name, core=core)
        self.queue: WorkQueue[Key] = WorkQueue(name)
        self._reconcile = reconcile
        self._workers = workers
        self._watches: list[tuple[Informer[Any], Callable[[Key, Any], Iterable[Key]]]] = []
        self._started_at: dict[Key, float] = {}
        self._running = False
        self._outcomes = {result: _RECONCILES.labels(name, result) for result in ("success", "conflict", "error")}
        self._seconds = _SECONDS.labels(name)
        _LONGEST.labels(name).set_function(self.busy_seconds)

    def watch(
        self, informer: Informer[T], keys: Callable[[T], Iterable[Key]] | None = None, *, required: bool = True
    ) -> None:
        """Reconcile when an object changes: its own key, or the `keys` of both its old and its new value."""

        def keys_of(key: Key, value: T) -> Iterable[Key]:
            return keys(value) if keys else (key,)

        def changed(key: Key, old: T | None, new: T | None) -> None:
            for value in (old, new):
                for wanted in () if value is None else keys_of(key, value):
                    self.enqueue(wanted)

        self.needs(informer, required=required)
        self._watches.append((informer, keys_of))
        informer.subscribe(changed)

    def enqueue(self, key: Key, *, after: float = 0.0) -> None:
        # A standby would collect the keys of deleted objects for ever. It starts from its caches instead.
        if self._running:
            self.queue.add_after(key, after)

    def resync(self) -> None:
        for informer, keys_of in self._watches:
            for key, value in informer.items():
                try:
                    for wanted in keys_of(key, value):
                        self.enqueue(wanted)
                except Exception:  # whatever is wrong with one object must not stop the others
                    log.exception("cache handler failed", controller=self.name, object=str(key))

    def busy_seconds(self) -> float:
        now = time.monotonic()
        return now - min(self._started_at.values(), default=now)

    async def run(self) -> None:
        self._running = True
        self.resync()
        async with asyncio.TaskGroup() as workers:
            for _ in range(self._workers):
                workers.create_task(self._work())

    async def _work(self) -> None:
        while True:
            key = await self.queue.get()
            await self.caches_ready()
            structlog.contextvars.bind_contextvars(controller=self.name, object=str(key))
            self._started_at[key] = time.monotonic()
            try:
                self._outcomes[await self._process(key)].inc()
            finally:
                self._seconds.observe(time.monotonic() - self._started_at.pop(key))
                self.queue.done(key)

    async def _process(self, key: Key) -> str:
        try:
            result = await self._reconcile(key)
        except Conflict:
            log.debug("the object changed meanwhile; trying again")
            outcome = "conflict"
        except KubeError as error:
            log.warning("reconcile failed; will retry", error=str(error))
            outcome = "error"
        except Exception:
            log.exception("reconcile failed; will retry")
            outcome = "error"
        else:
            self.queue.forget_failures(key)
            if result.requeue_after is not None:
                self.queue.add_after(key, result.requeue_after)
            return "success"
        self.queue.retry(key)
        return outcome
