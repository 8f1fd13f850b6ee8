"""Polls the source of node usage for the engine. While the source fails, scheduling goes on and /readyz says so."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress

import structlog

from pumice.runtime.component import Component, Fault
from pumice.runtime.metrics import LiveMetric, Row
from pumice.usage.readings import NodeUsage, SourceError
from pumice.usage.sources import node_usage
from pumice_scheduler.engine.loads import LIFETIME_SECONDS, WINDOW_SECONDS
from pumice_scheduler.engine.resources import CPU, MEMORY
from pumice_scheduler.engine.samples import Load, LoadSamples
from pumice_scheduler.shell.load_settings import Polling, polling_of
from pumice_scheduler.shell.port import Port

log = structlog.get_logger()

_FIRST_POLL_SECONDS = 2.0
"""A new leader waits this long for its first samples, or it would put the whole backlog on nodes of unknown load."""
_SOONEST_RETRY_SECONDS = 5.0
_DOWN_HINT = (
    "check the source, and `metrics` in the configuration; a node counts as unmeasured 5 minutes after its last sample"
)
_EMPTY_HINT = "check that the source is fed, and that it knows the nodes by their names; Prometheus by `instance`"

_UP = LiveMetric("pumice_usage_source_up", "Whether the last poll of the source of node usage succeeded", ["type"])
_UNMEASURED = LiveMetric("pumice_usage_unmeasured_nodes", "Nodes without a sample of the last 5 minutes")
_RATIO = LiveMetric(
    "pumice_usage_node_ratio",
    "The share of a node's capacity that its latest sample shows in use",
    ["node_name", "resource"],
)


def install(port: Port) -> None:
    port.manager.add(LoadPoller(port))


class LoadPoller(Component):
    kind = "poller"

    def __init__(self, port: Port) -> None:
        super().__init__("node-usage", core=False)
        self._port = port
        self._polling, _ = polling_of(port.configuration.current)
        self._samples: dict[str, Load] = {}
        self._is_up: bool | None = None
        self._fault: Fault | None = None
        self._started, self._polled, self._reconfigured = asyncio.Event(), asyncio.Event(), asyncio.Event()
        port.configuration.listeners.append(self._configure)
        port.preludes.append(self._await_first_poll)
        _UP.read_from(self._up_rows)
        _UNMEASURED.read_from(self._unmeasured_rows)
        _RATIO.read_from(self._ratio_rows)

    def faults(self) -> list[Fault]:
        return [self._fault] if self._fault else []

    async def run(self) -> None:
        await self._started.wait()
        while True:
            self._reconfigured.clear()
            async with asyncio.TaskGroup() as tasks:
                following = tasks.create_task(self._follow())
                await self._reconfigured.wait()
                following.cancel()

    def _configure(self) -> None:
        if (polling := polling_of(self._port.configuration.current)[0]) != self._polling:
            self._polling, self._is_up, self._fault = polling, None, None
            self._reconfigured.set()

    async def _await_first_poll(self) -> None:
        self._started.set()
        if self._polling:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._polled.wait(), _FIRST_POLL_SECONDS)

    async def _follow(self) -> None:
        if self._polling is None and self._samples:
            self._samples = {}
            self._port.tell(LoadSamples(None))
        while polling := self._polling:
            began = time.monotonic()
            await self._poll(polling)
            self._polled.set()
            # A source that is down or empty is often only starting, or the nodes are.
            pause = polling.interval if self._samples and self._is_up else min(polling.interval, _SOONEST_RETRY_SECONDS)
            await asyncio.sleep(max(pause - (time.monotonic() - began), pause / 10))

    async def _poll(self, polling: Polling) -> None:
        nodes = {view.info.name: view.addresses for view in self._port.caches.nodes.values()}
        try:
            found = await node_usage(
                polling.source, self._port.manager.client, nodes, WINDOW_SECONDS, or_one_by_one=True
            )
        except Exception as error:  # whatever a source does, it must not end the process
            cause = str(error) if isinstance(error, SourceError) else f"the poll failed with {type(error).__name__}"
            self._report(Fault(f"node usage is not read: {cause}", _DOWN_HINT), is_up=False)
            return
        oldest = time.time() - LIFETIME_SECONDS
        samples = {name: _as_load(usage) for name, usage in found.items() if usage.time > oldest}
        self._samples = self._current() | samples
        self._port.tell(LoadSamples(samples))
        empty = Fault(f"{polling.source} has recent usage figures for none of the {len(nodes)} nodes", _EMPTY_HINT)
        self._report(empty if nodes and not samples else None, is_up=True)

    def _report(self, fault: Fault | None, *, is_up: bool) -> None:
        if fault and fault != self._fault:
            log.warning("node usage is missing", cause=fault.message)
        elif not fault and (self._fault or self._is_up is None):
            log.info("node usage is read", nodes=len(self._samples))
        self._fault, self._is_up = fault, is_up

    def _current(self) -> dict[str, Load]:
        oldest, names = time.time() - LIFETIME_SECONDS, (view.info.name for view in self._port.caches.nodes.values())
        return {name: load for name in names if (load := self._samples.get(name)) and load.time > oldest}

    def _up_rows(self) -> Iterator[Row]:
        if self._polling and self._is_up is not None:
            yield self._polling.source.type, self._is_up

    def _unmeasured_rows(self) -> Iterator[Row]:
        if self._polling:
            yield (len(self._port.caches.nodes) - len(self._current()),)

    def _ratio_rows(self) -> Iterator[Row]:
        for node, load in self._current().items() if self._samples else ():
            yield from ((node, resource, percent / 100) for resource, percent in load.percent.items())


def _as_load(usage: NodeUsage) -> Load:
    """Rounded, so that no error of floating point takes a node that is at its threshold past it."""
    return Load({CPU: round(usage.cpu * 100, 4), MEMORY: round(usage.memory * 100, 4)}, usage.time)
