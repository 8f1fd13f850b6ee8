"""The warnings that the API server and its webhooks send along with an answer."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')
_collected: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Gathers those of the requests that this task makes meanwhile, whoever else uses the client."""
    warnings: list[str] = []
    token = _collected.set(warnings)
    try:
        yield warnings
    finally:
        _collected.reset(token)


def pass_on_warnings(headers: Iterable[bytes]) -> None:
    """A header reads `299 - "text"`, and a proxy may have joined several with commas."""
    if (warnings := _collected.get()) is not None:
        for header in headers:
            warnings += [re.sub(r"\\(.)", r"\1", text) for text in _QUOTED.findall(header.decode(errors="replace"))]
