"""Writes where room is held for a pod, which is how a new leader learns of it."""

import asyncio
from contextlib import suppress

import structlog

from pumice.api.objects import JsonObject
from pumice.kube.client import Client
from pumice.kube.errors import KubeError, NotLeader
from pumice.kube.pacing import Traffic
from pumice_scheduler.engine.inputs import PodInfo
from pumice_scheduler.shell.pod_writes import insist, patch_status

log = structlog.get_logger()

_AT_ONCE = 16
# Should a nomination overtake its bind after all, it is left on a bound pod, where it means nothing.
_BIND_PATIENCE_SECONDS = 1.0


class Nominator:
    """A pod has one write under way at most, and of those that wait only the latest is sent."""

    def __init__(self, client: Client, traffic: Traffic) -> None:
        self._client, self._traffic = client, traffic
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._unsent: dict[str, str] = {}
        self._under_way: dict[str, asyncio.Event] = {}

    def want(self, pod: PodInfo, node: str) -> None:
        """An empty name clears the nomination. Follow it with `write`."""
        self._unsent[pod.uid] = node

    def withdraw(self, pod: PodInfo) -> None:
        self._unsent.pop(pod.uid, None)

    async def write(self, pod: PodInfo) -> bool:
        """Returns False if the pod turns out to have gone, so that it needs no room."""
        async with self._slots:
            while earlier := self._under_way.get(pod.uid):
                await earlier.wait()
            if (node := self._unsent.pop(pod.uid, None)) is None:
                return True
            self._under_way[pod.uid] = asyncio.Event()
            try:
                with self._traffic:
                    return await self._send(pod, node)
            finally:
                self._under_way.pop(pod.uid).set()

    async def let_finish(self, pod: PodInfo) -> None:
        """Wait, briefly, for a write that is under way."""
        if under_way := self._under_way.get(pod.uid):
            with suppress(TimeoutError):
                await asyncio.wait_for(under_way.wait(), _BIND_PATIENCE_SECONDS)

    async def _send(self, pod: PodInfo, node: str) -> bool:
        status = {"nominatedNodeName": node or None}
        found_bound = False

        def is_bound(current: JsonObject) -> bool:
            nonlocal found_bound
            found_bound = bool(current["spec"].get("nodeName"))
            return found_bound

        try:
            written = await insist(self._client, pod, lambda: patch_status(self._client, pod, status), is_bound)
        except NotLeader:
            return False
        except KubeError as error:
            log.warning("nomination not written", pod=str(pod.key), node=node, error=str(error))
            return True
        return written or found_bound
