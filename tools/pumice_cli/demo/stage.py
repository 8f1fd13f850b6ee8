"""Where a script runs: it watches the cluster, keeps the picture current, and prints the narration."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from functools import partial
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from pumice.api.kinds import JOB, NODE, POD, POD_GROUP, Kind
from pumice.api.objects import JsonObject, Key
from pumice.kube.informer import Informer
from pumice_cli.demo.outcomes import OUTCOME_OF
from pumice_cli.demo.picture import Picture
from pumice_cli.demo.snapshot import Snapshot, take_snapshot
from pumice_cli.errors import CommandError
from pumice_sandbox.sandbox import Sandbox
from pumice_sandbox.tasks import in_background

_WATCHED = (NODE, *OUTCOME_OF)
_FRAME_SECONDS = 0.1


class Stage:
    def __init__(self, sandbox: Sandbox, console: Console, timeout: float) -> None:
        self.client = sandbox.client
        self.control_plane = sandbox.control_plane
        self.timeout = timeout
        self._caches: dict[Kind, Informer[JsonObject]] = {
            kind: Informer(sandbox.client, kind, lambda raw: raw) for kind in _WATCHED
        }
        self._live = Live(Text(), console=console, auto_refresh=False, transient=True)
        self._sandbox = sandbox
        self._console = console
        self._picture = Picture()
        self._deleted: dict[tuple[Kind, Key], JsonObject] = {}
        for kind, cache in self._caches.items():
            cache.subscribe(partial(self._remember, kind))

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Self]:
        caches = self._caches.values()
        async with in_background(*(cache.run() for cache in caches)):
            with self._live if self._console.is_terminal else nullcontext():
                await self.expect("to read the cluster", lambda _: all(cache.available for cache in caches))
                yield self

    def _remember(self, kind: Kind, key: Key, old: JsonObject | None, new: JsonObject | None) -> None:
        if old and not new:
            self._deleted[kind, key] = old

    def last_seen(self, kind: Kind, key: Key) -> JsonObject | None:
        """The object, or its final state: a job may be deleted the moment that it ends."""
        return self._caches[kind].get(key) or self._deleted.get((kind, key))

    def look(self) -> Snapshot:
        """The cluster as it is now, which is also drawn."""
        self._sandbox.check_running()
        snapshot = take_snapshot(*(self._caches[kind].values() for kind in (NODE, JOB, POD_GROUP, POD)))
        if self._console.is_terminal:
            self._live.update(self._picture.draw(snapshot), refresh=True)
        return snapshot

    async def frames(self, seconds: float) -> AsyncIterator[Snapshot]:
        """Look again and again, for this long at most."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            began = time.monotonic()
            yield self.look()
            # On a large cluster, looking is slow: leave most of the time to the simulated kubelets.
            await asyncio.sleep(max(_FRAME_SECONDS, 4 * (time.monotonic() - began)))

    async def expect(self, what: str, seen: Callable[[Snapshot], object]) -> Snapshot:
        async for snapshot in self.frames(self.timeout):
            if seen(snapshot):
                return snapshot
        self.keep_picture()
        reasons = "".join(f"\n  {gang.key.name} waits: {gang.reason}" for gang in self.look().gangs if gang.reason)
        raise CommandError(f"Expected {what}, but it did not happen within {self.timeout:g} s.{reasons}")

    async def pause(self, seconds: float) -> None:
        """Time to read, for someone who is watching."""
        async for _ in self.frames(seconds if self._console.is_terminal else 0):
            pass

    def heading(self, text: str) -> None:
        self._console.print(Text(f"\n{text}", style="bold"), soft_wrap=True)

    def say(self, text: str, style: str = "") -> None:
        self._line("   ", Text(text, style=style))

    def confirm(self, text: str) -> None:
        self._line(Text(" ok", style="bold green"), Text(text))

    def warn(self, text: str) -> None:
        self._line(Text(" !!", style="bold red"), Text(text))

    def _line(self, margin: Text | str, text: Text) -> None:
        """Wrapped on a terminal only: in a pipe a line stays whole, for grep."""
        lines = text.wrap(self._console, self._console.width - 4) if self._console.is_terminal else text.split()
        for number, line in enumerate(lines):
            self._console.print(Text.assemble("   " if number else margin, " ", line), soft_wrap=True)

    def keep_picture(self) -> None:
        """Print the picture for good."""
        for line in self._console.render_lines(self._picture.draw(self.look()), pad=False):
            text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
            text.rstrip()
            self._console.print(text)

    def picture_for_pipe(self) -> None:
        """Where no live picture can be seen, print this moment of it."""
        if not self._console.is_terminal:
            self.keep_picture()
