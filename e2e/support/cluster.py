"""A test's view of a control plane."""

import asyncio
import subprocess
from contextlib import AsyncExitStack, asynccontextmanager

from e2e.support.services import ServiceHandle
from pumice.api import kinds
from pumice.api.objects import Key
from pumice_sandbox import builders
from pumice_sandbox.containers.kubelets import ExecKubelets
from pumice_sandbox.discovery import served_kinds
from pumice_sandbox.kubelets import Kubelets
from pumice_sandbox.nodes import NodeShape, node_manifest
from pumice_sandbox.sandbox import wait_for_default_queue
from pumice_sandbox.services import install_crds
from pumice_sandbox.tasks import for_each, in_background


def node(name, cpu=8, memory="32Gi", gpu=0, pods=110, labels=None, devices=None, **spec):
    """A ready Node. `spec` takes taints and unschedulable."""
    shape = NodeShape(str(cpu), memory, gpu, {"pods": str(pods), **(devices or {})}, labels or {})
    return {**node_manifest(name, shape), "spec": spec}


@asynccontextmanager
async def starting(control_plane):
    """Start a control plane with Pumice's CRDs, and lend an administrator's client."""
    await control_plane.start()
    async with control_plane.client() as client:
        await install_crds(control_plane, client)
        control_plane.start_controller_manager()
        yield client


def _key(kind, name, namespace):
    return Key(namespace if kind.namespaced else "", name)


class ClusterView:
    """Objects are plain JSON, kinds are those of `pumice.api.kinds`, and the namespace is `default` unless given."""

    def __init__(self, client, programs, kubeconfig):
        self.client = client
        self.programs = programs
        self.kubeconfig = kubeconfig
        self._kinds = {}

    async def create(self, *objects):
        """Create these in order, whatever their kinds. Returns the last one as stored."""
        created = [await self.client.create(await self._kind_of(body), body) for body in objects]
        return created[-1]

    async def _kind_of(self, body):
        api_version = body["apiVersion"]
        if (api_version, body["kind"]) not in self._kinds:
            served = await served_kinds(self.client, api_version, "create")
            self._kinds |= {(api_version, kind.kind): kind for kind in served}
        return self._kinds[api_version, body["kind"]]

    async def add_nodes(self, count, prefix="n", **node_fields):
        """Nodes n0, n1 and so on, with the arguments of `node`."""
        await for_each(range(count), lambda index: self.create(node(f"{prefix}{index}", **node_fields)))

    async def get(self, kind, name, namespace="default"):
        return await self.client.get(kind, _key(kind, name, namespace))

    async def list(self, kind, namespace="default", label_selector=""):
        return await self.client.list(kind, namespace, label_selector=label_selector)

    async def names(self, kind, namespace="default"):
        return sorted(each["metadata"]["name"] for each in await self.list(kind, namespace))

    async def status(self, kind, name, namespace="default"):
        return (await self.get(kind, name, namespace)).get("status", {})

    async def phase(self, kind, name, namespace="default"):
        """The phase of a pod, PodGroup or Job, or the state of a Queue; None until it has one."""
        status = await self.status(kind, name, namespace)
        state = status.get("state")
        return state.get("phase") if isinstance(state, dict) else state or status.get("phase")

    async def patch(self, kind, name, body, namespace="default", subresource=""):
        return await self.client.patch(kind, _key(kind, name, namespace), body, subresource=subresource)

    async def delete(self, kind, name, namespace="default", **options):
        return await self.client.delete(kind, _key(kind, name, namespace), **options)

    async def pods(self, prefix="", namespace="default"):
        """By name, the pods whose names start with this."""
        pods = {pod["metadata"]["name"]: pod for pod in await self.list(kinds.POD, namespace)}
        return {name: pod for name, pod in pods.items() if name.startswith(prefix)}

    async def placements(self, prefix="", namespace="default"):
        """The node of each of those pods that is bound."""
        pods = await self.pods(prefix, namespace)
        return {name: pod["spec"]["nodeName"] for name, pod in pods.items() if "nodeName" in pod["spec"]}

    async def events(self, name, namespace="default"):
        return await self.client.list(kinds.EVENT, namespace, field_selector=f"involvedObject.name={name}")

    async def bind(self, pod_name, node_name, namespace="default"):
        """Do the scheduler's part. The pod then starts, if the node exists."""
        pod = await self.get(kinds.POD, pod_name, namespace)
        await self.client.bind(Key.of(pod), pod["metadata"]["uid"], node_name)

    async def exit_pod(self, name, code=0, namespace="default"):
        """Make a pod's containers exit as soon as they run, and again after every restart."""
        await self.patch(kinds.POD, name, builders.exit_now(code), namespace)

    async def kubectl(self, *arguments, input=None):
        """Returns the CompletedProcess, whatever the exit code."""
        flags = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.kubeconfig.parent / 'kubectl'}"]
        command = [self.programs / "kubectl", *flags, *arguments]
        return await asyncio.to_thread(subprocess.run, command, input=input, capture_output=True, text=True)

    async def logs(self, pod_name, *flags):
        """What `kubectl logs` prints. It needs nodes that run commands."""
        result = await self.kubectl("logs", pod_name, *flags)
        assert result.returncode == 0, result.stderr
        return result.stdout


class Cluster(ClusterView):
    """A cluster whose services and kubelets the test starts and stops.

    `control_plane` has `.kubeconfig`, `.kubeconfig_for(user, *groups)`, `.kill_api_server()`, `.start_api_server()`.
    """

    def __init__(self, control_plane, client):
        super().__init__(client, control_plane.programs, control_plane.kubeconfig)
        self.control_plane = control_plane
        self._handles = []
        self._kubelets = AsyncExitStack()
        self.admission = self.replica("admission", "")
        self.controllers = self.replica("controllers", "")
        self.scheduler = self.replica("scheduler", "")

    async def __aenter__(self):
        await self.start_kubelets()
        return self

    async def __aexit__(self, *_):
        for handle in self._handles:
            handle.close()
        await self.stop_kubelets()

    def replica(self, service, name):
        """One more process of a service, with addresses and a log of its own. It is not started yet."""
        self._handles.append(ServiceHandle(service, self.control_plane, self.client, name))
        return self._handles[-1]

    async def start_pumice(self):
        await asyncio.gather(self.scheduler.start(), self.controllers.start(), self.admission.start())
        await wait_for_default_queue(self.scheduler.service, self.client)

    async def start_kubelets(self):
        await self._kubelets.enter_async_context(in_background(Kubelets(self.client).run()))

    async def run_commands(self, *bubblewrap):
        """From now on, containers' commands really run, as with `--exec`. Pass the `bubblewrap` fixture."""
        await self.stop_kubelets()
        kubelets = ExecKubelets(self.control_plane, self.client, [str(word) for word in bubblewrap])
        await self._kubelets.enter_async_context(in_background(kubelets.run()))

    async def stop_kubelets(self):
        """From now on, bound pods stay Pending and deleted ones stay Terminating."""
        await self._kubelets.aclose()
