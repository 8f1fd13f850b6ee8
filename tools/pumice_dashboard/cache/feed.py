"""Follows one kind in the whole cluster or, without that right, in one namespace."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from typing import Generic, Self

from pumice.api.kinds import Kind
from pumice.api.objects import Key
from pumice.kube.client import Client
from pumice.kube.errors import KubeError
from pumice.kube.listwatch import CacheState, ListWatch, Source, Timing
from pumice.kube.store import Projection, Store, T
from pumice_sandbox.tasks import in_background

_PROBE_SECONDS = 30.0


class Feed(Store[T], Generic[T]):
    def __init__(
        self,
        client: Client,
        kind: Kind,
        project: Projection[T],
        fallback_namespace: str,
        on_settled: Callable[[], None],
    ) -> None:
        super().__init__(project)
        self.kind = kind
        self.objects: dict[Key, T] = {}
        """As a plain dict, which is quick to copy for another thread."""
        self.revision = 0
        self.listed = False
        self.namespace = ""
        """The only one that is followed, or empty for all."""
        self._client, self._on_settled = client, on_settled
        self._fallback = fallback_namespace if kind.namespaced else ""
        self._refused, self._changed = asyncio.Event(), asyncio.Event()
        self.watch = self._watch_in("")
        self.subscribe(self._mirror)
        self.on_list(self._note_list)

    @property
    def state(self) -> CacheState:
        return CacheState.SYNCING if self._refused.is_set() else self.watch.state

    @property
    def usable(self) -> bool:
        """During an outage the last contents are still worth showing, with a warning."""
        return self.listed and self.state not in (CacheState.MISSING, CacheState.FORBIDDEN)

    async def run(self) -> None:
        while True:
            await self._follow("", until=self._refused.wait)
            await self._follow(self._fallback, until=self._allowed_everywhere)

    async def until(self, holds: Callable[[Self], bool]) -> None:
        while not holds(self):
            self._changed.clear()
            await self._changed.wait()

    async def _follow(self, namespace: str, until: Callable[[], Awaitable[object]]) -> None:
        self.listed = False
        self.namespace, self.watch = namespace, self._watch_in(namespace)
        self._refused.clear()
        async with in_background(self.watch.run()):
            await until()

    def _watch_in(self, namespace: str) -> ListWatch:
        return ListWatch(self._client, Source(self.kind, namespace=namespace), self, self._state_changed, Timing())

    async def _allowed_everywhere(self) -> None:
        while True:
            await asyncio.sleep(_PROBE_SECONDS)
            with suppress(KubeError):
                page = await self._client.request("GET", self.kind.path(), query={"limit": 1})
                query = {"resourceVersion": page["metadata"]["resourceVersion"]}
                async with aclosing(self._client.watch(self.kind, query, silence=_PROBE_SECONDS)) as batches:
                    await anext(batches)
                return

    def _state_changed(self) -> None:
        self.revision += 1
        if self.watch.state is CacheState.FORBIDDEN and self._fallback and not self.namespace:
            self._refused.set()
        else:
            self._on_settled()

    def _note_list(self, _began: float) -> None:
        self.listed = True

    def _mirror(self, key: Key, _old: T | None, new: T | None) -> None:
        self.revision += 1
        self._changed.set()
        if new is None:
            del self.objects[key]
        else:
            self.objects[key] = new
