"""Reads a configuration file again whenever it changes."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path

# Reading the file works however it is replaced, whereas the kubelet's swap of symlinks defeats a watch on it.
_POLL_SECONDS = 0.5


class FollowedFile:
    def __init__(self, path: Path, max_bytes: int) -> None:
        """Of a longer file, one byte more than `max_bytes` is read, so that its reader can refuse it."""
        self._path, self._max_bytes = path, max_bytes
        self._content = self._read()

    def content(self) -> bytes:
        """The latest version. Raises ValueError, which says why there is none."""
        if isinstance(self._content, str):
            raise ValueError(self._content)
        return self._content

    async def changes(self) -> AsyncIterator[None]:
        previous = self._content
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            content = self._read()
            # Two equal reads in a row, since half of a file that is being written can be valid.
            if content == previous != self._content:
                self._content = content
                yield
            previous = content

    def _read(self) -> bytes | str:
        """The content, or why there is none."""
        try:
            with self._path.open("rb") as file:
                return file.read(self._max_bytes + 1)
        except OSError as error:
            return f"cannot read it: {error.strerror}"
