"""Feeds the engine from the caches, and runs its cycles off the event loop."""

import asyncio
import sys
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import structlog

from pumice.api.objects import Key
from pumice.runtime.component import Component
from pumice_scheduler.engine.configuration import Configuration
from pumice_scheduler.engine.cycle import Emit
from pumice_scheduler.engine.decisions import Decision
from pumice_scheduler.engine.engine import Engine
from pumice_scheduler.engine.facts.catalog import Fact, Readability
from pumice_scheduler.engine.inputs import Info, NodeInfo, PodInfo, Removed, Update
from pumice_scheduler.shell import metrics
from pumice_scheduler.shell.caches import Caches, GroupView, NodeView, PodView, QueueView
from pumice_scheduler.shell.configuration_file import ConfigurationFile
from pumice_scheduler.shell.muster import Muster

log = structlog.get_logger()

_GATHER_SECONDS = 0.1
_SWITCH_SECONDS = 0.0005

_View = PodView | NodeView | GroupView | QueueView


class Driver(Component):
    """Only the engine's thread touches its state. Updates reach it through the inbox, between cycles."""

    kind = "loop"

    def __init__(self, caches: Caches, configuration: ConfigurationFile, retry_seconds: float, obey: Emit) -> None:
        super().__init__("scheduling")
        self._obey = obey
        self._caches, self._configuration, self._retry_seconds = caches, configuration, retry_seconds
        self._inbox: list[Update] = []
        self._new_images: dict[str, NodeInfo] = {}
        """Nodes of which nothing else has changed. They wait for a cycle that has another cause."""
        self._news = asyncio.Event()
        self._cycle_started: float | None = None
        self._muster = Muster()
        self._informers = caches.queues, caches.nodes, caches.groups, caches.pods
        for informer in self._informers:
            self.needs(informer)
        if caches.priority_classes:
            self.needs(caches.priority_classes, required=False)
        for informer in (*caches.storage.informers, *caches.facts.values()):
            self.needs(informer, required=False)
        configuration.listeners.append(self._news.set)
        self.on_takeover: list[Callable[[], None]] = []
        """Called once the caches are ready. What they tell is in the first cycle."""
        self.preludes: list[Callable[[], Awaitable[None]]] = []
        """The first cycle waits for these, so each must set itself a short limit."""

    def tell(self, update: Update) -> None:
        self._inbox.append(update)
        self._news.set()

    def busy_seconds(self) -> float:
        return time.monotonic() - self._cycle_started if self._cycle_started else 0.0

    async def run(self) -> None:
        await self.caches_ready()
        self._follow_caches()
        for callback in self.on_takeover:
            callback()
        for prelude in self.preludes:
            await prelude()
        # The event loop waits this long for the interpreter after each system call that it makes during a cycle.
        sys.setswitchinterval(_SWITCH_SECONDS)
        loop = asyncio.get_running_loop()
        engine = Engine(self._configuration.current, self._retry_seconds)

        def emit(decision: Decision) -> None:
            loop.call_soon_threadsafe(self._take, decision)

        with ThreadPoolExecutor(1, "engine") as thread:
            while True:
                self._news.clear()
                updates = [*self._inbox, *self._new_images.values()]
                self._inbox, self._new_images = [], {}
                self._cycle_started = time.monotonic()
                # Without a required cache the state is kept current, but nothing is decided on it.
                decides = not self.waiting_for()
                work = engine, self._configuration.current, updates, emit if decides else None
                deadline = await loop.run_in_executor(thread, _step, *work)
                self._cycle_started = None
                if decides:
                    await self._muster.wait()
                with suppress(TimeoutError):
                    async with asyncio.timeout(_seconds_until(deadline)):
                        await self._news.wait()

    def resync(self) -> None:
        self._news.set()

    def _take(self, decision: Decision) -> None:
        self._muster.note_decision(decision)
        self._obey(decision)

    def _follow_caches(self) -> None:
        """A standby keeps only its caches warm. The state is built from them when it takes over."""
        self._tell_priorities()
        if classes := self._caches.priority_classes:
            classes.subscribe(lambda *_: self._tell_priorities())
            classes.on_state_change(self._tell_priorities)
        self._tell_storage_settings()
        for cache in self._caches.storage.informers:
            self._inbox += cache.values()
            cache.subscribe(self._info_changed)
            cache.on_state_change(self._tell_storage_settings)
        for fact, facts in self._caches.facts.items():
            self._inbox += facts.values()
            self._tell_readability(fact)
            facts.subscribe(self._info_changed)
            facts.on_state_change(partial(self._tell_readability, fact))
        for informer in self._informers:
            self._inbox += [view.info for view in informer.values()]
            informer.subscribe(self._changed)

    def _tell_priorities(self) -> None:
        self.tell(self._caches.priorities())

    def _tell_storage_settings(self) -> None:
        self.tell(self._caches.storage.settings())

    def _tell_readability(self, fact: type[Fact]) -> None:
        self.tell(Readability(fact, self._caches.facts[fact].available))

    def _info_changed(self, _: Key, old: Info | None, new: Info | None) -> None:
        if new is None:
            assert old is not None
            self.tell(Removed(old))
        else:
            self.tell(new)

    def _changed(self, _: Key, old: _View | None, new: _View | None) -> None:
        if old is None and isinstance(new, PodView):
            self._muster.note_pod(new.info)
        if isinstance(old, NodeView):
            if isinstance(new, NodeView) and new.info.differs_only_in_images(old.info):
                self._new_images[old.info.name] = new.info
                return
            self._new_images.pop(old.info.name, None)
            if isinstance(new, NodeView) and new.info.differs_only_in_oversold(old.info):
                self._tell_soon(new.info)
                return
        if new is None:
            assert old is not None
            self.tell(Removed(old.info))
        elif old is None or old.info != new.info:
            if isinstance(old, PodView) and isinstance(new, PodView) and _is_only_starting(old.info, new.info):
                self._tell_soon(new.info)
            else:
                self.tell(new.info)

    def _tell_soon(self, update: Update) -> None:
        """The next cycle sees it all the same, but none is started for it alone."""
        if not self._inbox:
            asyncio.get_running_loop().call_later(_GATHER_SECONDS, self._news.set)
        self._inbox.append(update)


def _seconds_until(deadline: float | None) -> float | None:
    """Deadlines that lie close together share a cycle."""
    if deadline is None:
        return None
    return max(seconds, _GATHER_SECONDS) if (seconds := deadline - time.time()) > 0 else 0


def _is_only_starting(old: PodInfo, new: PodInfo) -> bool:
    """Whether a pod has merely been bound or begun to run, which lets no other pod start."""
    return bool(new.node) and new.phase in ("Pending", "Running") and not new.deleting and new.shape is old.shape


def _step(engine: Engine, configuration: Configuration, updates: list[Update], emit: Emit | None) -> float | None:
    """Runs in the engine's thread. Returns when to run again if nothing happens."""
    if configuration is not engine.configuration:
        engine.configure(configuration)
    engine.apply(updates, time.time())
    if emit is None:
        return None
    for job, error in engine.run_cycle(emit).faults:
        log.error("a job's turn failed", job=str(job.key), exc_info=error)
    metrics.observe_laps(engine.stopwatch.laps)
    return engine.next_deadline()
