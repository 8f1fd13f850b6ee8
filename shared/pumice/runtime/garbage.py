"""Frees reference cycles on time.

`startup` makes Python's own collections rare, for the sake of large lists. Left at that, what closed connections,
failed requests and finished jobs leave behind would pile up for hours.
"""

import asyncio
import gc
import time

_SHORTEST_REST_SECONDS = 10.0
_SHARE_OF_CPU = 0.001


async def collect_garbage(shortest_rest: float = _SHORTEST_REST_SECONDS) -> None:
    """Runs for ever. The larger the caches, the longer a collection takes, and the rarer it is."""
    took = 0.0
    while True:
        await asyncio.sleep(max(shortest_rest, took / _SHARE_OF_CPU))
        started = time.thread_time()
        gc.collect()
        took = time.thread_time() - started
