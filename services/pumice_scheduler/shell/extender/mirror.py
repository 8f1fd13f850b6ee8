"""Whole objects, which the scheduler's own caches do not keep. A kind is watched from its first use on."""

import asyncio
import time
from collections.abc import Mapping
from typing import Any

import orjson

from pumice.api.kinds import POD_GROUP, Kind
from pumice.api.objects import JsonObject, Key
from pumice.kube.client import Client
from pumice.kube.informer import Informer
from pumice.kube.store import Store

_LAG_SECONDS, _LOOK_SECONDS = 10.0, 0.01


class Mirror:
    def __init__(self, client: Client, leaders: Mapping[Kind, Store[Any]]) -> None:
        """`leaders` are the scheduler's caches, which may be a moment ahead."""
        self._client, self._leaders = client, leaders
        self._watches: dict[Kind, tuple[Informer[bytes], asyncio.Task[None]]] = {}

    async def whole(self, kind: Kind, key: Key, uid: str = "") -> orjson.Fragment:
        """Of an object that has gone, only the name is left."""
        informer, deadline = self._informer(kind), time.monotonic() + _LAG_SECONDS
        while not ((entry := informer.entry(key)) and uid in ("", entry.uid)):
            known = self._leaders[kind].entry(key)
            if not (known and uid in ("", known.uid)) or (informer.settled and time.monotonic() > deadline):
                metadata = {"name": key.name, "namespace": key.namespace, "uid": uid}
                return orjson.Fragment(orjson.dumps({"metadata": metadata, "spec": {}, "status": {}}))
            await asyncio.sleep(_LOOK_SECONDS)
        return orjson.Fragment(entry.value)

    def stop(self) -> None:
        for _, task in self._watches.values():
            task.cancel()
        self._watches.clear()

    def _informer(self, kind: Kind) -> Informer[bytes]:
        if kind not in self._watches:
            informer = Informer(self._client, kind, _as_group if kind is POD_GROUP else _as_text)
            self._watches[kind] = informer, asyncio.create_task(informer.run())
        return self._watches[kind][0]


def _as_text(raw: JsonObject) -> bytes:
    """Text takes a fraction of the memory of the parsed object. The copy sheds the slack of orjson's buffer."""
    metadata = {name: value for name, value in raw["metadata"].items() if name != "managedFields"}
    return bytes(memoryview(orjson.dumps(raw | {"metadata": metadata})))


def _as_group(raw: JsonObject) -> bytes:
    return _as_text({"status": {}} | raw | {"Version": "v1beta1"})
