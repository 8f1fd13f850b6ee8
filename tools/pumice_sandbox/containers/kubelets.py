"""The kubelet of every Node in the cluster, when commands are really run."""

import asyncio
import random
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from ipaddress import IPv4Address
from itertools import count

from pumice.api.kinds import POD, SERVICE
from pumice.api.objects import JsonObject, Key
from pumice.kube.client import Client, PatchType
from pumice.kube.errors import NotFound
from pumice.kube.informer import Informer
from pumice.kube.store import Entry
from pumice.runtime.controller import Controller, Result
from pumice_sandbox.containers.host import Host
from pumice_sandbox.containers.logs import serving_logs
from pumice_sandbox.containers.machine import Machine
from pumice_sandbox.containers.names import Record, records
from pumice_sandbox.containers.pod import RunningPod
from pumice_sandbox.control_plane import ControlPlane
from pumice_sandbox.kubelets import WORKERS, Nodes
from pumice_sandbox.processes import LOOPBACK, free_port


class ExecKubelets:
    def __init__(self, control_plane: ControlPlane, client: Client, bubblewrap: Sequence[str]) -> None:
        self._control_plane, self._client = control_plane, client
        workspace = control_plane.workspace
        api_server = {"KUBERNETES_SERVICE_HOST": LOOPBACK, "KUBERNETES_SERVICE_PORT": str(control_plane.port)}
        self._machine = Machine(bubblewrap, Host.survey(), workspace.folder, workspace.process_group, api_server)
        self._running: dict[Key, RunningPod] = {}
        self._records: list[Record] = []
        # From a random start, so that two sandboxes on one machine hardly ever share an address.
        self._addresses = map(IPv4Address, count(int(IPv4Address(f"127.{random.randrange(128, 240)}.0.1"))))

        self._port = free_port()
        endpoint = {
            "addresses": [{"type": "InternalIP", "address": LOOPBACK}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self._port}},
        }
        self._nodes = Nodes(client, endpoint)
        self._pods: Informer[JsonObject] = Informer(client, POD, lambda raw: raw, field_selector="spec.nodeName!=")
        self._services: Informer[JsonObject] = Informer(client, SERVICE, lambda raw: raw)
        self._services.subscribe(lambda *_: self._publish_names())
        self._controller = Controller("pods", self._reconcile, workers=WORKERS)
        self._controller.watch(self._pods)
        self._controller.needs(self._services)
        self._nodes.wake(self._controller, self._pods.index(lambda pod: [pod["spec"]["nodeName"]]).keys)

    async def run(self) -> None:
        """When this is cancelled, every container is killed."""
        try:
            async with serving_logs(self._control_plane, self._port, self._running.get), asyncio.TaskGroup() as tasks:
                for part in (self._nodes, self._pods, self._services, self._controller):
                    tasks.create_task(part.run())
        finally:
            await asyncio.gather(*(pod.close() for pod in self._running.values()))

    async def _reconcile(self, key: Key) -> Result:
        entry = self._pods.entry(key)
        if key in self._running and (entry is None or entry.uid != self._running[key].uid):
            await self._running.pop(key).close()
            self._publish_names()
        if entry and self._nodes.is_ready(entry.value["spec"]["nodeName"]):
            with suppress(NotFound):
                await self._tend(entry)
        return Result.done()

    async def _tend(self, entry: Entry[JsonObject]) -> None:
        manifest, metadata = entry.value, entry.value["metadata"]
        deleting, ended = "deletionTimestamp" in metadata, manifest["status"]["phase"] in ("Succeeded", "Failed")
        pod = self._running.get(entry.key) or (None if ended else self._start(entry))
        if pod and not pod.finished:
            pod.manifest = manifest
            if deleting or ended:
                pod.stop(metadata.get("deletionGracePeriodSeconds", 0))
        self._publish_names()
        if pod and not ended:
            if (status := pod.current()["status"]) != pod.reported:
                await self._pods.patch(entry, {"status": status}, subresource="status", patch_type=PatchType.STRATEGIC)
                pod.reported = status
        elif deleting and (pod is None or pod.finished):
            await self._client.delete(POD, entry.key, uid=entry.uid, grace_seconds=0)

    def _start(self, entry: Entry[JsonObject]) -> RunningPod:
        changed = partial(self._controller.enqueue, entry.key)
        pod = RunningPod(entry.value, str(next(self._addresses)), self._machine, self._client, changed)
        self._running[entry.key] = pod
        pod.write_hosts(self._records)
        return pod

    def _publish_names(self) -> None:
        live = [pod for pod in self._running.values() if not pod.finished]
        known = list(records(self._services.values(), [pod.current() for pod in live]))
        if known != self._records:
            self._records = known
            for pod in live:
                pod.write_hosts(known)
