"""All that the agent writes to the API server about its node. It works apart, so a slow server delays no throttle."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from pumice.api.colocation import HEARTBEAT_SECONDS
from pumice.api.kinds import NODE
from pumice.api.objects import JsonObject, Key
from pumice.kube.client import PatchType
from pumice.kube.errors import Conflict, KubeError
from pumice.runtime.component import Fault
from pumice.runtime.controller import Controller, Result
from pumice.runtime.manager import Manager
from pumice_agent.caches import Caches
from pumice_agent.decisions.pressure import Signal, victims
from pumice_agent.evictor import Cause, Evictor
from pumice_agent.measuring.sampler import Use
from pumice_agent.node_patches import STOPPED, Outlook, condition, own_patch, status_patch
from pumice_agent.options import Options

_FAREWELL_SECONDS = 2.0


class NodeKeeper(Controller):
    def __init__(self, manager: Manager, caches: Caches, options: Options) -> None:
        super().__init__("node-controller", self._keep)
        self._client, self._caches, self._options = manager.client, caches, options
        self._evictor = Evictor(manager.client, manager.events)
        self._outlook: Outlook | None = None
        self._signals: list[Signal] = []
        self._offline: Mapping[str, Use] = {}
        self._next_drain = 0.0
        self._error = ""
        for cache in caches.required:
            self.needs(cache)

    def show(self, outlook: Outlook) -> None:
        self._outlook = outlook
        self.enqueue(self._caches.node_key)

    def call_for(self, signals: Sequence[Signal], offline: Mapping[str, Use]) -> None:
        """Those of an earlier sample that are still waiting lapse."""
        self._signals, self._offline = list(signals), offline

    def resync(self) -> None:
        self.enqueue(self._caches.node_key)

    def faults(self) -> list[Fault]:
        if self._caches.node.available and self._caches.node_key not in self._caches.node:
            hint = "KUBE_NODE_NAME or --kube-node-name must be the name of this node"
            return [Fault(f"there is no node {self._options.node}", hint, blocking=True)]
        hint = "the agent must be allowed to patch its node and that node's status; new features wait for that"
        return [Fault(self._error, hint)] if self._error else []

    async def run(self) -> None:
        try:
            await super().run()
        finally:
            await self._say_farewell()

    async def _keep(self, key: Key) -> Result:
        if (outlook := self._outlook) is None or key not in self._caches.node:
            return Result.done()
        pods = self._evictor.remaining(self._caches.pods.values())
        signals = [signal for signal in self._signals if victims(pods, signal, self._offline)]
        refusal: KubeError | None = None
        try:
            await self._write(key, outlook, bool(signals))
        except Conflict:
            raise
        except KubeError as error:  # the online pods need their room all the same
            refusal = error
        self._error = f"cannot update the node: {refusal}" if refusal else ""
        self._signals = []
        for signal in signals:
            await self._evictor.evict_one(victims(pods, signal, self._offline), Cause.of(signal, key.name))
        holders = [pod for pod in pods if outlook.draining and pod.evictable and any(pod.batch)]
        if holders and time.monotonic() >= self._next_drain:
            self._next_drain = time.monotonic() + self._options.period
            for pod in holders:
                await self._evictor.evict(pod, Cause.switched_off(key.name))
        if refusal:
            raise refusal
        if holders:
            return Result.after(self._options.period)
        return Result.after(HEARTBEAT_SECONDS) if outlook.verdict else Result.done()

    async def _write(self, key: Key, outlook: Outlook, evicting: bool) -> None:
        nodes = self._caches.node
        if (base := nodes.entry(key)) and (patch := own_patch(base.value, outlook, evicting=evicting)):
            await nodes.patch(base, patch)
        names = self._options.batch_names
        if (base := nodes.entry(key)) and (patch := status_patch(base.value, outlook, names, time.time())):
            await nodes.patch(base, patch, subresource="status", patch_type=PatchType.STRATEGIC)

    async def _say_farewell(self) -> None:
        key = self._caches.node_key
        if (node := self._caches.node.get(key)) and node.verdict:
            patch: JsonObject = {"status": {"conditions": [condition(STOPPED, node.verdict, time.time())]}}
            with suppress(KubeError, TimeoutError):
                async with asyncio.timeout(_FAREWELL_SECONDS):
                    await self._client.patch(NODE, key, patch, subresource="status", patch_type=PatchType.STRATEGIC)
