"""Small helpers for running coroutines so that they always clean up."""

import asyncio
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from pumice_sandbox.errors import Interrupted

T = TypeVar("T")


def run_until_signal(main: Coroutine[Any, Any, T]) -> T:
    """Run `main`. Ctrl-C, SIGTERM or a hang-up cancels it, and raises Interrupted once it has unwound."""
    received: list[int] = []

    async def cancellable() -> T:
        task = asyncio.ensure_future(main)

        def interrupt(number: int) -> None:
            if not received:  # a second Ctrl-C must not cut the cleaning short
                task.cancel()
            received.append(number)

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, interrupt, number)
        return await task

    try:
        return asyncio.run(cancellable())
    except asyncio.CancelledError:
        raise Interrupted(received[0]) from None


@asynccontextmanager
async def in_background(*coroutines: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Run these while the block runs. If one has failed, leaving the block raises its error."""
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        for outcome in await asyncio.gather(*tasks, return_exceptions=True):
            if isinstance(outcome, Exception):
                raise outcome


async def for_each(items: Iterable[T], action: Callable[[T], Awaitable[object]], at_once: int = 16) -> None:
    """Do `action` to every item, several at a time. The first error stops the rest, and is raised as it is."""
    remaining = iter(items)

    async def lane() -> None:
        for item in remaining:
            await action(item)

    try:
        async with asyncio.TaskGroup() as lanes:
            for _ in range(at_once):
                lanes.create_task(lane())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
