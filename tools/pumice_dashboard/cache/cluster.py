"""One watch for each kind, and the boards that follow them."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import Any

from pumice.api.kinds import EVENT, JOB, NAMESPACE, NODE, POD, POD_GROUP, QUEUE, VOLCANO_JOB, Kind
from pumice.api.objects import JsonObject, Key
from pumice.kube.client import Client
from pumice.kube.listwatch import CacheState
from pumice_dashboard.cache.events import event_row
from pumice_dashboard.cache.evictions import EvictionLog
from pumice_dashboard.cache.feed import Feed
from pumice_dashboard.cache.jobs import JobBoard
from pumice_dashboard.cache.line import Line
from pumice_dashboard.cache.nodes import NodeBoard
from pumice_dashboard.cache.pods import PodBoard
from pumice_insight import line
from pumice_insight.queues import QueueRow, queue_tree
from pumice_insight.reading import KINDS
from pumice_insight.redaction import redact
from pumice_insight.snapshot import Snapshot

WATCHED = (*KINDS, EVENT)
"""The cache's client should be able to list and watch these. Pages say what they lack without one."""


class ClusterCache:
    def __init__(self, client: Client, fallback_namespace: str) -> None:
        """A kind that `client` may not follow everywhere is followed in `fallback_namespace`, unless that is empty."""
        self.fallback_namespace = fallback_namespace
        self.settled = asyncio.Event()
        """Set once it is known of every kind whether it can be read."""
        self.stores: dict[Kind, Feed[JsonObject]] = {
            kind: Feed(client, kind, partial(redact, kind), fallback_namespace, self._note_state) for kind in KINDS
        }
        events = Feed(client, EVENT, event_row, fallback_namespace, self._note_state)
        self.feeds: dict[Kind, Feed[Any]] = {**self.stores, EVENT: events}
        self.events = events.index(lambda event: [event.uid])
        self.jobs = JobBoard(self.stores[JOB], self.stores[VOLCANO_JOB], self.stores[POD_GROUP])
        self.pods = PodBoard(self.stores[POD])
        self.nodes = NodeBoard(self.stores[NODE])
        self.evictions = EvictionLog(self.stores[POD_GROUP], events)
        self.line = Line(partial(self.revision, line.KINDS), partial(self.snapshot, line.KINDS))
        self._tree: tuple[int, list[QueueRow]] = (-1, [])
        self._mentions: Counter[str] = Counter()
        self._namespaces: frozenset[str] | None = None
        for kind in (NAMESPACE, JOB, VOLCANO_JOB, POD_GROUP, POD):
            self.stores[kind].subscribe(self._note_namespace)

    @property
    def ready(self) -> bool:
        return self.settled.is_set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for feed in self.feeds.values():
                tasks.create_task(feed.run())
            await self.settled.wait()
            await self.line.run()

    def namespaces(self) -> frozenset[str]:
        """Without the right to list namespaces, those in which something was seen."""
        if self._namespaces is None:
            self._namespaces = frozenset((*self._mentions, self.fallback_namespace)) - {""}
        return self._namespaces

    def queues(self) -> list[QueueRow]:
        store = self.stores[QUEUE]
        if self._tree[0] != store.revision:
            self._tree = store.revision, queue_tree(store.values())
        return self._tree[1]

    def revision(self, kinds: Iterable[Kind]) -> int:
        """Grows with every change to these kinds."""
        return sum(self.feeds[kind].revision for kind in kinds)

    def snapshot(self, kinds: Iterable[Kind]) -> Snapshot:
        """All that is cached, whoever asks."""
        stores = [self.stores[kind] for kind in kinds]
        objects = {store.kind: dict(store.objects) if store.usable else {} for store in stores}
        return Snapshot(time.time(), objects, {store.kind: gap for store in stores if (gap := _gap(store))})

    def _note_state(self) -> None:
        if all(feed.state is not CacheState.SYNCING for feed in self.feeds.values()):
            self.settled.set()

    def _note_namespace(self, key: Key, old: JsonObject | None, new: JsonObject | None) -> None:
        name = key.namespace or key.name
        before = self._mentions[name]
        self._mentions[name] += (new is not None) - (old is not None)
        if not self._mentions[name]:
            del self._mentions[name]
        if not (before and self._mentions[name]):
            self._namespaces = None


def _gap(store: Feed[JsonObject]) -> str:
    resource = store.kind.resource
    if store.state is CacheState.MISSING:
        return f"the cluster does not serve {resource}"
    if not store.usable:
        return f"the dashboard cannot read {resource}"
    return f"the dashboard may not list {resource} in all namespaces" if store.namespace else ""
