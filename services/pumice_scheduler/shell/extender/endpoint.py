"""One extender's address: paces the calls to it, and remembers how they went."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any, TypeVar

import orjson
import structlog

from pumice_scheduler.plugins.extender.settings import Protocol, Server
from pumice_scheduler.shell.extender import metrics
from pumice_scheduler.shell.extender.errors import CallFailed, TimedOut

log = structlog.get_logger()

T = TypeVar("T")
Item = TypeVar("Item")
Post = Callable[[Server, str, bytes, float, int | None], Awaitable[bytes]]

MOST_BYTES = 10 * 2**20
_DEFAULT_TIMEOUTS = {Protocol.VOLCANO: 1.0, Protocol.KUBE: 5.0}
_MOST_CALLS = 16
# Small servers listen with a backlog of 5, and a connection beyond that stalls for a second.
_BURST, _BURST_SECONDS = 4, 0.05
_TIMEOUTS_TO_SUSPECT = 3
_LOG_SECONDS = 60.0
_MOST_BYTES_ON_THE_LOOP = 2**16


class Endpoint:
    def __init__(self, server: Server, post: Post) -> None:
        self.server, self.name, self._post = server, server.name, post
        self.protocol = server.protocol
        """None until an answer has told."""
        self.failures: dict[str, tuple[float, str]] = {}
        """By verb, when and why its last call failed, if it did."""
        self._slots, self._burst = asyncio.Semaphore(_MOST_CALLS), asyncio.Semaphore(_BURST)
        self._reading = asyncio.Lock()
        self._timeouts = 0
        self._scout: asyncio.Future[TimedOut | None] | None = None
        self._scouted: tuple[float, TimedOut] | None = None
        self._logged = -_LOG_SECONDS

    async def call(
        self,
        verb: str,
        protocol: Protocol,
        body: bytes,
        read: Callable[[Any], T],
        most_bytes: int = MOST_BYTES,
        since: float | None = None,
    ) -> T:
        """Raises CallFailed, as `read` may. `since` is when the work began that this call is one of many for."""
        return await self._call(verb, protocol, body, lambda content: read(_decode(verb, content)), most_bytes, since)

    async def notify(self, verb: str, body: bytes) -> None:
        await self._call(verb, Protocol.VOLCANO, body, bytes, None, None)

    async def _call(
        self,
        verb: str,
        protocol: Protocol,
        body: bytes,
        read: Callable[[bytes], T],
        most: int | None,
        since: float | None,
    ) -> T:
        since = since or time.monotonic()
        async with self._slots:
            is_scout = await self._await_scout(since)
            timed_out = None
            try:
                return await self._measured(verb, protocol, body, read, most)
            except TimedOut as error:
                timed_out = error
                raise
            finally:
                self._timeouts = self._timeouts + 1 if timed_out else 0
                if is_scout and self._scout:
                    self._scouted = (time.monotonic(), timed_out) if timed_out else None
                    self._scout.set_result(timed_out)
                    self._scout = None

    async def _await_scout(self, since: float) -> bool:
        """While calls keep timing out, one goes ahead, and all that wait by then share its fate."""
        while self._timeouts >= _TIMEOUTS_TO_SUSPECT:
            if self._scouted and self._scouted[0] >= since:
                raise TimedOut(*self._scouted[1].args)
            if self._scout is None:
                self._scout = asyncio.get_running_loop().create_future()
                return True
            await asyncio.shield(self._scout)
        return False

    async def _measured(
        self, verb: str, protocol: Protocol, body: bytes, read: Callable[[bytes], T], most: int | None
    ) -> T:
        timeout = self.server.timeout or _DEFAULT_TIMEOUTS[protocol]
        async with self._burst:
            started = time.monotonic()
            posting = asyncio.ensure_future(self._post(self.server, verb, body, timeout, most))
            try:
                await asyncio.wait([posting], timeout=_BURST_SECONDS)
            except asyncio.CancelledError:
                posting.cancel()
                raise
        try:
            result = await self._read(await posting, read)
        except CallFailed as error:
            self._note(verb, started, error)
            raise
        self._note(verb, started, None)
        return result

    async def _read(self, content: bytes, read: Callable[[bytes], T]) -> T:
        """A large answer can take seconds, and the lease is renewed on this event loop."""
        if len(content) <= _MOST_BYTES_ON_THE_LOOP:
            return read(content)
        async with self._reading:
            return await asyncio.to_thread(read, content)

    def _note(self, verb: str, started: float, error: CallFailed | None) -> None:
        now = time.monotonic()
        metrics.SECONDS.labels(self.name, verb).observe(now - started)
        metrics.CALLS.labels(
            self.name, verb, "timeout" if isinstance(error, TimedOut) else "error" if error else "ok"
        ).inc()
        if error is None:
            self.failures.pop(verb, None)
            return
        self.failures[verb] = now, str(error)
        if now - self._logged >= _LOG_SECONDS:
            self._logged = now
            log.warning("a call to an extender failed", extender=self.name, error=str(error))


def _decode(verb: str, content: bytes) -> Any:
    try:
        return orjson.loads(content)
    except orjson.JSONDecodeError:
        raise CallFailed(f"the answer of {verb} is not JSON") from None


async def for_each(items: Iterable[Item], work: Callable[[Item], Coroutine[Any, Any, None]]) -> None:
    """A few at a time, so that few bodies are in memory. The first failure ends it, and is raised."""
    remaining = iter(items)

    async def worker() -> None:
        for item in remaining:
            await work(item)
            await asyncio.sleep(0)  # a call that fails at once must not keep the event loop

    workers = [asyncio.create_task(worker()) for _ in range(_MOST_CALLS)]
    try:
        await asyncio.gather(*workers)
    finally:
        for each in workers:
            each.cancel()
