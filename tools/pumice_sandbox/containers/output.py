"""What one run of a container has printed."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from itertools import islice
from typing import NamedTuple

KEPT_BYTES = 10 << 20  # where a kubelet rotates a log


class Chunk(NamedTuple):
    time: float
    data: bytes


class Output:
    def __init__(self) -> None:
        self._chunks: deque[Chunk] = deque()
        self._size = self._dropped = 0
        self._closed = False
        self._grown = asyncio.Event()

    def append(self, data: bytes) -> None:
        self._chunks.append(Chunk(time.time(), data))
        self._size += len(data)
        while self._size > KEPT_BYTES:
            self._size -= len(self._chunks.popleft().data)
            self._dropped += 1
        self._wake()

    def close(self) -> None:
        self._closed = True
        self._wake()

    def last_line(self) -> str:
        return b"".join(chunk.data for chunk in self._chunks).decode(errors="replace").strip().rpartition("\n")[2]

    async def batches(self) -> AsyncIterator[list[Chunk]]:
        """All that there is now, and then whatever is added, until the run ends."""
        position = 0
        while True:
            grown, closed = self._grown, self._closed
            batch = list(islice(self._chunks, max(0, position - self._dropped), None))
            position = self._dropped + len(self._chunks)
            yield batch
            if closed:
                return
            await grown.wait()

    def _wake(self) -> None:
        self._grown.set()
        self._grown = asyncio.Event()
