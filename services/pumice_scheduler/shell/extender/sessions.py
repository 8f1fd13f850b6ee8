"""onSessionOpenVerb and onSessionCloseVerb. A session spans the questions of about a second; at rest there is none."""

import asyncio
from contextlib import suppress

import orjson

from pumice_scheduler.plugins.extender.desk import SESSION_SECONDS
from pumice_scheduler.plugins.extender.portraits import ClusterPortrait
from pumice_scheduler.plugins.extender.settings import Settings
from pumice_scheduler.shell.extender.bodies import Bodies
from pumice_scheduler.shell.extender.endpoint import Endpoint
from pumice_scheduler.shell.extender.errors import CallFailed


class Session:
    def __init__(self, endpoint: Endpoint, settings: Settings) -> None:
        self._endpoint, self._settings = endpoint, settings
        self._opened, self._superseded, self._closed = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._failure = ""
        self._work: set[asyncio.Task[None]] = set()

    def include(self, work: asyncio.Task[None]) -> None:
        self._work.add(work)
        work.add_done_callback(self._work.discard)

    async def opened(self) -> None:
        """Raises CallFailed if it could not be, and that matters."""
        await self._opened.wait()
        if self._failure and not self._settings.ignorable:
            raise CallFailed(self._failure)

    async def run(self, last: "Session | None", bodies: Bodies, cluster: ClusterPortrait) -> None:
        verbs = self._settings.verbs
        try:
            if last:
                last._superseded.set()
                await last._closed.wait()
            try:
                if verbs.session_open:
                    await self._endpoint.notify(verbs.session_open, orjson.dumps(await bodies.cluster(cluster)))
            except CallFailed as error:
                self._failure = str(error)
            del last, bodies, cluster
            self._opened.set()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._superseded.wait(), SESSION_SECONDS)
            # Its slowest question must not hold up the next session for long.
            if self._work:
                await asyncio.wait(self._work, timeout=SESSION_SECONDS)
            if verbs.session_close and not self._failure:
                with suppress(CallFailed):
                    await self._endpoint.notify(verbs.session_close, b"{}")
        finally:
            self._opened.set()
            self._closed.set()

    @property
    def is_opening(self) -> bool:
        return not self._opened.is_set()
