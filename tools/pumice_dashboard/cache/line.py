"""Each waiting group's place in line. It takes the whole cluster to work out, so pages read the latest result."""

import asyncio
import math
import time
from collections.abc import Callable, Hashable, Mapping
from functools import partial

import structlog

from pumice.api.objects import Key
from pumice_dashboard.background import in_thread
from pumice_insight.line import Place, places_in_line
from pumice_insight.snapshot import Snapshot

log = structlog.get_logger()

_TICK_SECONDS = 0.5
_WATCHED_SECONDS = 60
# The rest between two runs, as a multiple of how long the first took.
_REST_WHILE_WATCHED, _REST_OTHERWISE = 5, 100


class Line:
    def __init__(self, revision: Callable[[], Hashable], snapshot: Callable[[], Snapshot]) -> None:
        self._revision, self._snapshot = revision, snapshot
        self._places: Mapping[Key, Place] = {}
        self._asked_at = -math.inf

    def places(self) -> Mapping[Key, Place]:
        self._asked_at = time.monotonic()
        return self._places

    async def run(self) -> None:
        known, ended, took = None, 0.0, 0.0
        while True:
            began = time.monotonic()
            rest = _REST_WHILE_WATCHED if began - self._asked_at < _WATCHED_SECONDS else _REST_OTHERWISE
            if began >= ended + rest * took and (revision := self._revision()) != known:
                await self.refresh()
                known, ended = revision, time.monotonic()
                took = ended - began
            await asyncio.sleep(_TICK_SECONDS)

    async def refresh(self) -> None:
        try:
            self._places = await in_thread(partial(places_in_line, self._snapshot()))
        except Exception:  # lists are of use without places
            self._places = {}
            log.exception("places in line not worked out")
