"""The kubelet of every Node in the cluster, when commands are really run."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import cycle

import structlog

from pumice.api.kinds import POD, SERVICE, Kind
from pumice.api.objects import JsonObject, Key
from pumice.kube.client import Client, PatchType
from pumice.kube.errors import NotFound
from pumice.kube.events import EventRecorder
from pumice.kube.informer import Informer
from pumice.kube.store import Entry
from pumice.runtime.controller import Controller, Result
from pumice_sandbox.containers.host import Host
from pumice_sandbox.containers.logs import serving_logs
from pumice_sandbox.containers.machine import Machine
from pumice_sandbox.containers.names import Record, records
from pumice_sandbox.containers.pod import RunningPod
from pumice_sandbox.containers.proxy import ServiceProxy
from pumice_sandbox.containers.routes import routes
from pumice_sandbox.containers.sources import SOURCE_KINDS
from pumice_sandbox.control_plane import ControlPlane
from pumice_sandbox.kubelets import WORKERS, Nodes
from pumice_sandbox.processes import LOOPBACK, free_port

log = structlog.get_logger()


class ExecKubelets:
    def __init__(self, control_plane: ControlPlane, client: Client, bubblewrap: Sequence[str]) -> None:
        self._control_plane, self._client = control_plane, client
        workspace = control_plane.workspace
        api_server = {"KUBERNETES_SERVICE_HOST": LOOPBACK, "KUBERNETES_SERVICE_PORT": str(control_plane.port)}
        host = Host.survey(workspace.folder)
        self._machine = Machine(bubblewrap, host, workspace.folder, workspace.process_group, api_server, self._find)
        self._running: dict[Key, RunningPod] = {}
        self._events = EventRecorder(client, "pumice-sandbox")
        self._proxy = ServiceProxy(self._events)
        self._records: list[Record] = []
        self._network_outdated = asyncio.Event()
        self._addresses = cycle(map(str, workspace.networks.pods.hosts()))

        self._port = free_port()
        endpoint = {
            "addresses": [{"type": "InternalIP", "address": LOOPBACK}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self._port}},
        }
        self._nodes = Nodes(client, endpoint)
        self._pods: Informer[JsonObject] = Informer(client, POD, lambda raw: raw, field_selector="spec.nodeName!=")
        self._caches: dict[Kind, Informer[JsonObject]] = {
            kind: Informer(client, kind, lambda raw: raw) for kind in (SERVICE, *SOURCE_KINDS)
        }
        self._caches[SERVICE].subscribe(lambda *_: self._network_outdated.set())
        self._controller = Controller("pods", self._reconcile, workers=WORKERS)
        self._controller.watch(self._pods)
        for cache in self._caches.values():
            self._controller.needs(cache)
        self._nodes.wake(self._controller, self._pods.index(lambda pod: [pod["spec"]["nodeName"]]).keys)

    async def run(self) -> None:
        """When this is cancelled, every container is killed."""
        try:
            async with serving_logs(self._control_plane, self._port, self._running.get), asyncio.TaskGroup() as tasks:
                for part in (self._nodes, self._pods, self._controller, self._events, self._proxy):
                    tasks.create_task(part.run())
                for cache in self._caches.values():
                    tasks.create_task(cache.run())
                tasks.create_task(self._keep_network_current())
        finally:
            await asyncio.gather(*(pod.close() for pod in self._running.values()))

    def _find(self, kind: Kind, key: Key) -> JsonObject | None:
        return self._caches[kind].get(key)

    async def _reconcile(self, key: Key) -> Result:
        entry = self._pods.entry(key)
        if key in self._running and (entry is None or entry.uid != self._running[key].uid):
            await self._running.pop(key).close()
        self._network_outdated.set()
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
        if pod and not ended:
            if (status := pod.current()["status"]) != pod.reported:
                await self._pods.patch(entry, {"status": status}, subresource="status", patch_type=PatchType.STRATEGIC)
                pod.reported = status
        elif deleting and (pod is None or pod.finished):
            await self._client.delete(POD, entry.key, uid=entry.uid, grace_seconds=0)

    def _start(self, entry: Entry[JsonObject]) -> RunningPod:
        changed = partial(self._controller.enqueue, entry.key)
        taken = {pod.address for pod in self._running.values()}
        address = next(each for each in self._addresses if each not in taken)
        pod = RunningPod(entry.value, address, self._machine, self._client, self._events, changed)
        self._running[entry.key] = pod
        pod.write_hosts(self._records)
        return pod

    async def _keep_network_current(self) -> None:
        while True:
            await self._network_outdated.wait()
            self._network_outdated.clear()
            began = time.monotonic()
            self._publish_names_and_routes()
            # Every pod's file names every pod, so while a large gang starts, leave most of the time to that.
            await asyncio.sleep(4 * (time.monotonic() - began))

    def _publish_names_and_routes(self) -> None:
        live = [pod for pod in self._running.values() if not pod.finished]
        services, pods = list(self._caches[SERVICE].values()), [pod.current() for pod in live]
        self._proxy.follow(routes(services, pods))
        known = list(records(services, pods))
        if known != self._records:
            self._records = known
            for pod in live:
                try:
                    pod.write_hosts(known)
                except OSError as error:  # a full disk, or too many open files, must not end every pod
                    log.warning(
                        "cannot update a pod's host names", pod=pod.manifest["metadata"]["name"], error=str(error)
                    )
