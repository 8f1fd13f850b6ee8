"""Lists a kind, then follows its changes, for ever and through every kind of fault."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

import structlog

from pumice.api.kinds import Kind
from pumice.api.objects import JsonObject
from pumice.kube.client import Client
from pumice.kube.errors import ApiError, Forbidden, Gone, KubeError, NotFound, Unreachable
from pumice.kube.pacing import doubling_delay, jittered

log = structlog.get_logger()


class CacheState(StrEnum):
    SYNCING = "syncing"
    """The first list has not come yet."""
    SYNCED = "synced"
    """The cache follows the server, but for a short break at most."""
    MISSING = "missing"
    """The server does not know the kind: its CRD is not installed."""
    FORBIDDEN = "forbidden"
    """We lack the right to list or to watch the kind."""
    UNREACHABLE = "unreachable"
    """Requests have been failing for so long that the cache is not to be trusted."""


@dataclass(frozen=True)
class Timing:
    watch_seconds: int = 20
    """A watch is asked to end after this to half as long again. Short, so that a dead one is noticed soon."""
    grace_seconds: float = 5.0
    """Silence for this much longer means that the connection is dead."""
    first_retry_seconds: float = 0.1
    longest_retry_seconds: float = 4.0
    unreachable_after_seconds: float = 10.0


@dataclass(frozen=True)
class Source:
    """The objects to follow."""

    kind: Kind
    namespace: str = ""
    label_selector: str = ""
    field_selector: str = ""


class Sink(Protocol):
    async def replace(self, pages: AsyncIterator[list[JsonObject]]) -> None:
        """Take a whole new list. If reading it raises, the old contents must stay."""

    def put(self, raw: JsonObject) -> None: ...

    def remove(self, raw: JsonObject) -> None: ...


class ListWatch:
    def __init__(
        self, client: Client, source: Source, sink: Sink, on_state_change: Callable[[], None], timing: Timing
    ) -> None:
        self.state = CacheState.SYNCING
        self.last_contact: float | None = None
        """Unix seconds."""
        self.last_error: str | None = None
        """The fault at hand, or None while all is well."""
        self._client, self._source, self._sink, self._timing = client, source, sink, timing
        self._on_state_change = on_state_change
        self._version: str | None = None
        self._failures = 0
        self._failing_since = 0.0

    async def run(self) -> None:
        while True:
            try:
                if self._version is None:
                    await self._sink.replace(self._list())
                await self._watch()
            except KubeError as error:
                self._failed(error)
                timing = self._timing
                delay = doubling_delay(self._failures, timing.first_retry_seconds, timing.longest_retry_seconds)
                await asyncio.sleep(jittered(delay))

    async def _list(self) -> AsyncIterator[list[JsonObject]]:
        # No resource version: "0" may be so stale that a new leader would miss its predecessor's bindings.
        source, version = self._source, None
        async for page in self._client.pages(
            source.kind, source.namespace, label_selector=source.label_selector, field_selector=source.field_selector
        ):
            version = version or page["metadata"]["resourceVersion"]
            yield page["items"]
        self._version = version

    async def _watch(self) -> None:
        source, timing = self._source, self._timing
        seconds = random.randint(timing.watch_seconds, timing.watch_seconds * 3 // 2)
        query = {
            "resourceVersion": self._version,
            "timeoutSeconds": seconds,
            "labelSelector": source.label_selector,
            "fieldSelector": source.field_selector,
        }
        started, first_version = time.monotonic(), self._version
        batches = self._client.watch(source.kind, source.namespace, query, silence=seconds + timing.grace_seconds)
        async with aclosing(batches):
            async for events in batches:
                for event in events:
                    self._apply(event["type"], event["object"])
                self._heard_from_server()
        if self._version == first_version and time.monotonic() - started < 1:
            raise Unreachable("the API server closed the watch at once")
        self._failures = 0

    def _apply(self, change: str, raw: JsonObject) -> None:
        if change == "DELETED":
            self._sink.remove(raw)
        elif change != "BOOKMARK":
            self._sink.put(raw)
        self._version = raw["metadata"]["resourceVersion"]
        self._failures = 0

    def _heard_from_server(self) -> None:
        self.last_contact, self.last_error = time.time(), None
        self._enter(CacheState.SYNCED)

    def _failed(self, error: KubeError) -> None:
        now = time.monotonic()
        if self.last_error is None:
            self._failing_since = now
        if str(error) != self.last_error:
            log.debug("list or watch failed", resource=self._source.kind.resource, error=str(error))
        self._failures += 1
        self.last_error = str(error)
        ahead_of_server = isinstance(error, ApiError) and error.has_cause("ResourceVersionTooLarge")
        if isinstance(error, Gone | NotFound) or ahead_of_server:
            self._version = None
        if isinstance(error, NotFound):
            self._enter(CacheState.MISSING)
        elif isinstance(error, Forbidden):
            self._enter(CacheState.FORBIDDEN)
        elif now - self._failing_since >= self._timing.unreachable_after_seconds:
            self._enter(CacheState.UNREACHABLE)

    def _enter(self, state: CacheState) -> None:
        if state is self.state:
            return
        resource, first_sync = self._source.kind.resource, self.state is CacheState.SYNCING
        self.state = state
        if state is not CacheState.SYNCED:
            log.warning("cache unavailable", resource=resource, state=state.value, error=self.last_error)
        elif not first_sync:
            log.info("cache available again", resource=resource)
        self._on_state_change()
