"""Keeps freed nodes for their gang, with a taint that only the gang's pods are made to tolerate.

Holds live in memory. A taint that no hold accounts for is lifted, so the next leader undoes what a crash has left.
"""

import asyncio
import time
from contextlib import suppress
from typing import NamedTuple

import structlog

from pumice.api.kinds import NODE, POD, POD_GROUP
from pumice.api.objects import JsonObject, Key
from pumice.kube.errors import Conflict, KubeError
from pumice.kube.events import Subject
from pumice.runtime.controller import Controller, Result
from pumice.runtime.manager import Manager
from pumice_controllers.descheduler import metrics
from pumice_controllers.descheduler.caches import Caches
from pumice_controllers.descheduler.free_nodes import FREED_FOR, Freeing, hold_taint
from pumice_controllers.descheduler.pods import Pod
from pumice_controllers.descheduler.views import Node

log = structlog.get_logger()

_LOOK_SECONDS, _PARTING_SECONDS = 0.5, 5.0
_ATTEMPTS, _CACHE_LAG_SECONDS = 5, 0.2


class _Hold(NamedTuple):
    freeing: Freeing
    deadline: float


class Holds(Controller):
    def __init__(self, manager: Manager, caches: Caches) -> None:
        super().__init__("hold-controller", self._reconcile_node)
        self._client, self._events, self._caches = manager.client, manager.events, caches
        self._holds: dict[str, _Hold] = {}
        """By the UID of the PodGroup."""
        self._tainted = caches.nodes.index(lambda node: [True] if _held_for(node) else [])
        self.watch(caches.nodes, lambda node: [Key("", node.fit.name)] if _held_for(node) else [])
        metrics.HELD_NODES.read_from(lambda: [(self._tainted.count(True),)])

    async def run(self) -> None:
        try:
            await super().run()
        finally:
            self._holds.clear()
            with suppress(KubeError, TimeoutError):
                async with asyncio.timeout(_PARTING_SECONDS):
                    for key in self._tainted.keys(True):
                        await self._set_taint(key, None)

    async def begin(self, freeing: Freeing) -> None:
        """Raises KubeError, after which the caller must `end` it."""
        uid = freeing.gang.group.uid
        self._holds[uid] = _Hold(freeing, time.monotonic() + freeing.timeout)
        for pod in freeing.gang.pods:
            if not pod.need.rules.tolerate(hold_taint(uid)):
                await self._admit(pod, uid)
        for name in freeing.nodes:
            await self._set_taint(Key("", name), uid)

    def is_wanted(self, group_uid: str) -> bool:
        """Whether the hold lasts, and its gang still waits."""
        return (hold := self._holds.get(group_uid)) is not None and not self._is_over(hold)

    def end(self, group_uid: str) -> None:
        """The reconciler lifts the taints at its next look."""
        self._holds.pop(group_uid, None)

    async def _admit(self, pod: Pod, group_uid: str) -> None:
        """A JSON patch, since the other kinds replace the whole list."""
        toleration = {"operator": "Equal", **hold_taint(group_uid).model_dump()}
        path, value = (
            ("/spec/tolerations/-", toleration) if pod.need.rules.tolerations else ("/spec/tolerations", [toleration])
        )
        steps = [{"op": "test", "path": "/metadata/uid", "value": pod.uid}, {"op": "add", "path": path, "value": value}]
        await self._client.request("PATCH", POD.path(*pod.key), steps, content_type="application/json-patch+json")

    async def _set_taint(self, key: Key, group_uid: str | None) -> None:
        wanted: list[JsonObject] = [hold_taint(group_uid).model_dump()] if group_uid else []
        for attempt in range(1, _ATTEMPTS + 1):
            if (entry := self._caches.nodes.entry(key)) is None:
                return
            others = [taint for taint in entry.value.written_taints if taint["key"] != FREED_FOR]
            try:
                await self._caches.nodes.patch(entry, {"spec": {"taints": others + wanted or None}})
            except Conflict:
                if attempt == _ATTEMPTS:
                    raise
                await asyncio.sleep(_CACHE_LAG_SECONDS)
            else:
                return

    async def _reconcile_node(self, key: Key) -> Result:
        if (entry := self._caches.nodes.entry(key)) is None or not (held_for := _held_for(entry.value)):
            return Result.done()
        if self.is_wanted(held_for[0]):
            return Result.after(_LOOK_SECONDS)
        self.end(held_for[0])
        await self._set_taint(key, None)
        log.info("node is no longer kept for a gang", node=key.name)
        self._events.normal(Subject(NODE, key, entry.uid), "HoldEnded", f"the taint {FREED_FOR} is lifted")
        return Result.done()

    def _is_over(self, hold: _Hold) -> bool:
        gang = hold.freeing.gang
        pods = ((pod.uid, self._caches.pods.get(pod.key)) for pod in gang.pods)
        if not any(now and now.uid == uid and not now.node and not now.deleting for uid, now in pods):
            return True
        if time.monotonic() < hold.deadline:
            return False
        message = f"the gang did not start within {hold.freeing.timeout:g}s, so its nodes are open to all again"
        self._events.warning(Subject(POD_GROUP, gang.group.key, gang.group.uid), "HoldLapsed", message)
        return True


def _held_for(node: Node) -> list[str]:
    return [taint.value for taint in node.fit.taints if taint.key == FREED_FOR]
