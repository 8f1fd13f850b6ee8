"""Puts the parts together: a control plane, simulated nodes, and Pumice or kube-scheduler."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from pumice.api.keys import DEFAULT_QUEUE
from pumice.api.kinds import HYPER_NODE, NODE, QUEUE, STORAGE_CLASS
from pumice.api.objects import JsonObject, Key
from pumice.kube.client import Client
from pumice.kube.errors import ApiError, KubeError
from pumice_sandbox.agents import AGENT_LABELS, Agent
from pumice_sandbox.cgroups.machine import NODES_FOLDER, Machine
from pumice_sandbox.cgroups.machines import Machines
from pumice_sandbox.containers.kubelets import ExecKubelets
from pumice_sandbox.control_plane import ControlPlane, succeeds
from pumice_sandbox.errors import SandboxError
from pumice_sandbox.health_record import record_health_addresses
from pumice_sandbox.kubelets import Kubelets
from pumice_sandbox.nodes import numbered_nodes
from pumice_sandbox.options import SandboxOptions
from pumice_sandbox.processes import Workspace
from pumice_sandbox.progress import SILENT, Progress
from pumice_sandbox.services import SYSTEM_NAMESPACE, Admission, Service, install_crds
from pumice_sandbox.storage import DEFAULT_CLASS, Provisioner
from pumice_sandbox.switches import switch_tree
from pumice_sandbox.tasks import for_each, in_background


@dataclass(frozen=True)
class Sandbox:
    control_plane: ControlPlane
    client: Client
    services: list[Service]

    def check_running(self) -> None:
        self.control_plane.check_running()
        for service in self.services:
            service.process.check_running()


@asynccontextmanager
async def open_sandbox(
    programs: Path, options: SandboxOptions, progress: Progress = SILENT, parent: Path | None = None
) -> AsyncIterator[Sandbox]:
    """A cluster that is ready for jobs. Its private folder is made in `parent`, by default the temporary folder."""
    with Workspace(parent) as workspace:
        progress.step("Starting etcd and kube-apiserver")
        control_plane = ControlPlane(workspace, programs, service_accounts=options.service_accounts)
        await control_plane.start()
        try:
            async with control_plane.client() as client, AsyncExitStack() as running:
                await _add_nodes(client, options, progress)
                await client.create(STORAGE_CLASS, DEFAULT_CLASS)
                if options.bare:
                    progress.step("Starting kube-controller-manager and kube-scheduler")
                    control_plane.start_controller_manager()
                    control_plane.start_kube_scheduler()
                    services = []
                else:
                    services = await _start_pumice(control_plane, client, options, progress)
                await control_plane.wait_until_pods_are_accepted(client)
                machines = _make_machines(workspace, options) if options.has_cgroups else None
                kubelets = (
                    ExecKubelets(control_plane, client, [options.bubblewrap])
                    if options.bubblewrap
                    else Kubelets(client, options.default_run_time, machines)
                )
                await running.enter_async_context(in_background(kubelets.run(), Provisioner(client).run()))
                if machines:
                    await running.enter_async_context(in_background(machines.run()))
                if machines and options.colocation:
                    progress.step("Starting pumice-agent on each node")
                    services += await _start_agents(control_plane, machines)
                if machines and options.prometheus_port:
                    from pumice_sandbox.metering import metering

                    progress.step("Starting Prometheus")
                    serving = metering(machines, workspace, options.prometheus_port)
                    control_plane.processes["prometheus"] = await running.enter_async_context(serving)
                yield Sandbox(control_plane, client, services)
        except KubeError as error:
            control_plane.check_running()  # a dead program explains more than the request that met it
            raise SandboxError(f"A request to the sandbox's API server failed: {error}") from error


def _nodes(options: SandboxOptions) -> list[JsonObject]:
    labels = {**AGENT_LABELS, **options.shape.labels} if options.colocation else options.shape.labels
    return numbered_nodes(options.nodes, replace(options.shape, labels=labels))


async def _add_nodes(client: Client, options: SandboxOptions, progress: Progress) -> None:
    if options.nodes:
        progress.step("Adding simulated nodes")
    try:
        await for_each(_nodes(options), lambda node: client.create(NODE, node))
    except ApiError as error:
        raise SandboxError(f"The API server refused the nodes: {error}") from error


def _make_machines(workspace: Workspace, options: SandboxOptions) -> Machines:
    def machine(name: str) -> Machine:
        disk = workspace.folder / NODES_FOLDER / name
        return Machine(disk, options.shape, options.cgroup_version, options.cgroup_driver)

    return Machines({name: machine(name) for name in (node["metadata"]["name"] for node in _nodes(options))})


async def _start_agents(control_plane: ControlPlane, machines: Machines) -> list[Service]:
    agents: list[Service] = [Agent(control_plane, node, machine) for node, machine in machines.by_node.items()]
    for agent in agents:
        agent.launch()
    for agent in agents:
        await agent.wait_ready()
    return agents


async def _start_pumice(
    control_plane: ControlPlane, client: Client, options: SandboxOptions, progress: Progress
) -> list[Service]:
    progress.step("Installing the CRDs")
    await install_crds(control_plane, client)
    if options.switches:
        await for_each(switch_tree(_nodes(options), options.switches), lambda switch: client.create(HYPER_NODE, switch))
    progress.step("Starting pumice-admission, pumice-controllers and pumice-scheduler")
    control_plane.start_controller_manager()
    admission, scheduler = Admission(control_plane), Service("scheduler", control_plane)
    flags = {
        admission: ["--batch-resources=true"] if options.colocation else [],
        Service("controllers", control_plane): [],
        scheduler: [f"--scheduler-conf={options.scheduler_conf}"] if options.scheduler_conf else [],
    }
    if options.members:
        flags[Service("dispatcher", control_plane)] = []
    for service, its_flags in flags.items():
        service.launch(*its_flags)
    for service in flags:
        await service.wait_ready()
    await wait_for_default_queue(scheduler, client)
    await admission.register(client, offline_pods=options.colocation)
    await record_health_addresses(client, SYSTEM_NAMESPACE, {each.name: each.health_address for each in flags})
    return list(flags)


async def wait_for_default_queue(scheduler: Service, client: Client) -> None:
    default_queue = Key("", DEFAULT_QUEUE)
    await scheduler.process.wait_until(lambda: succeeds(client.get(QUEUE, default_queue)), "create the default queue")
