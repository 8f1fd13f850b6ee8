"""Stands in for the kubelet of every Node in the cluster, whoever created it."""

import asyncio
import time
from contextlib import suppress

from pumice.api.kinds import NODE, POD
from pumice.api.objects import JsonObject, Key
from pumice.kube.client import Client, PatchType
from pumice.kube.errors import NotFound
from pumice.kube.informer import Informer
from pumice.runtime.controller import Controller, Result
from pumice_sandbox.nodes import is_ready, missing_node_status
from pumice_sandbox.pod_life import Remove, Report, SimulatedPod, Wait, next_step

_WORKERS = 8


class Kubelets:
    def __init__(self, client: Client, default_run_time: float | None = None) -> None:
        self._client = client
        self._default_run_time = default_run_time
        self._nodes: Informer[JsonObject] = Informer(client, NODE, lambda raw: raw.get("status", {}))
        self._pods = Informer(client, POD, SimulatedPod.of, field_selector="spec.nodeName!=")
        self._pods_by_node = self._pods.index(lambda pod: [pod.node])
        # The API's timestamps are whole seconds, too coarse for run times, so each stage is timed here.
        self._stage_began: dict[Key, float] = {}
        self._pods.subscribe(self._note_stage)

        self._node_controller = Controller("simulated-nodes", self._reconcile_node, workers=_WORKERS)
        self._node_controller.watch(self._nodes)
        self._pod_controller = Controller("simulated-pods", self._reconcile_pod, workers=_WORKERS)
        self._pod_controller.watch(self._pods)
        self._pod_controller.needs(self._nodes)
        self._nodes.subscribe(self._wake_pods)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for part in (self._nodes, self._pods, self._node_controller, self._pod_controller):
                tasks.create_task(part.run())

    def _note_stage(self, key: Key, old: SimulatedPod | None, new: SimulatedPod | None) -> None:
        if new is None:
            del self._stage_began[key]
        elif old is None or old.stage is not new.stage:
            self._stage_began[key] = time.monotonic()

    def _wake_pods(self, node: Key, _old: JsonObject | None, _new: JsonObject | None) -> None:
        for key in self._pods_by_node.keys(node.name):
            self._pod_controller.enqueue(key)

    async def _reconcile_node(self, key: Key) -> Result:
        node = self._nodes.entry(key)
        if node and (missing := missing_node_status(node.value)):
            with suppress(NotFound):
                await self._nodes.patch(node, {"status": missing}, subresource="status")
        return Result.done()

    async def _reconcile_pod(self, key: Key) -> Result:
        pod = self._pods.entry(key)
        # A node that is missing or not ready has no kubelet: its pods neither start, nor end, nor go.
        if pod is None or not is_ready(self._nodes.get(Key("", pod.value.node)) or {}):
            return Result.done()
        seconds_in_stage = time.monotonic() - self._stage_began[key]
        with suppress(NotFound):
            match next_step(pod.value, seconds_in_stage, time.time(), self._default_run_time):
                case Report(status):
                    body = {"status": status}
                    await self._pods.patch(pod, body, subresource="status", patch_type=PatchType.STRATEGIC)
                case Remove():
                    await self._client.delete(POD, key, uid=pod.uid, grace_seconds=0)
                case Wait(seconds):
                    return Result.after(seconds)
        return Result.done()
