"""Follows one kind from outside the faults, and misses no change.

A restarted API server cannot serve a watch from before its start, and the usual answer, a new list, would skip whatever
came and went meanwhile. So the gap is replayed from etcd, by one list for each revision in it.
"""

import asyncio
from contextlib import aclosing

from pumice.kube.errors import Gone, KubeError

_WATCH_SECONDS = 60
_RETRY_SECONDS = 0.2


class Observer:
    def __init__(self, client, kind, on_change):
        """`on_change(raw, gone=...)` is told of every version of every object, in order."""
        self.replayed = 0
        self._client, self._kind, self._on_change = client, kind, on_change
        self._revision = 0
        self._objects = {}

    async def begin(self):
        self._take_list(await self._client.request("GET", self._kind.path()))

    async def run(self):
        while True:
            try:
                try:
                    await self._watch()
                except Gone:
                    await self._replay_one_revision()
            except Gone:
                raise  # etcd has dropped that revision too, so the checks would have a blind spot
            except KubeError:
                await asyncio.sleep(_RETRY_SECONDS)

    async def _watch(self):
        query = {"resourceVersion": self._revision, "timeoutSeconds": _WATCH_SECONDS}
        async with aclosing(self._client.watch(self._kind, query, silence=2 * _WATCH_SECONDS)) as batches:
            async for events in batches:
                for event in events:
                    if event["type"] != "BOOKMARK":
                        self._take(event["object"], gone=event["type"] == "DELETED")
                    self._revision = int(event["object"]["metadata"]["resourceVersion"])

    async def _replay_one_revision(self):
        query = {"resourceVersion": self._revision + 1, "resourceVersionMatch": "Exact"}
        self._take_list(await self._client.request("GET", self._kind.path(), query=query))
        self.replayed += 1

    def _take_list(self, listing):
        listed = {raw["metadata"]["uid"]: raw for raw in listing["items"]}
        for uid in self._objects.keys() - listed.keys():
            self._take(self._objects[uid], gone=True)
        for raw in listed.values():
            if int(raw["metadata"]["resourceVersion"]) > self._revision:
                self._take(raw, gone=False)
        self._revision = int(listing["metadata"]["resourceVersion"])

    def _take(self, raw, *, gone):
        self._objects[raw["metadata"]["uid"]] = raw
        if gone:
            del self._objects[raw["metadata"]["uid"]]
        self._on_change(raw, gone=gone)
