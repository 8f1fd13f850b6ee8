"""A sandbox of one cluster or several. The first is the hub, and all are its members."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import orjson

from pumice.api.kinds import MEMBER_CLUSTER, SECRET
from pumice.api.member_cluster import MemberCluster
from pumice.api.objects import JsonObject
from pumice_sandbox.builders import manifest
from pumice_sandbox.errors import SandboxError
from pumice_sandbox.members import admit_hub, kubeconfig_secret
from pumice_sandbox.options import SandboxOptions
from pumice_sandbox.progress import SILENT, Progress
from pumice_sandbox.sandbox import Sandbox, open_sandbox
from pumice_sandbox.tasks import for_each


@asynccontextmanager
async def open_clusters(
    programs: Path, options: SandboxOptions, progress: Progress, parent: Path
) -> AsyncIterator[dict[str, Sandbox]]:
    """By name. They start side by side, and if one fails, all are removed."""
    started: dict[str, Sandbox] = {}
    async with AsyncExitStack() as running:

        async def start(name: str) -> None:
            its_options = options.clusters[name]
            opening = open_sandbox(programs, its_options, progress if its_options is options else SILENT, parent)
            try:
                started[name] = await running.enter_async_context(opening)
            except SandboxError as error:
                raise about(name, error, options) from error

        await for_each(options.clusters, start)
        clusters = {name: started[name] for name in options.clusters}
        if options.members:
            progress.step("Registering the member clusters")
            await _register(clusters)
            _join_kubeconfigs(clusters)
        yield clusters


def about(cluster: str, error: SandboxError, options: SandboxOptions) -> SandboxError:
    return SandboxError(f"{cluster}: {error}" if options.members else str(error))


async def _register(clusters: Mapping[str, Sandbox]) -> None:
    hub = next(iter(clusters.values()))
    for name, member in clusters.items():
        spec: JsonObject = {"hub": True}
        if member is not hub:
            kubeconfig = await admit_hub(member.control_plane, member.client)
            await hub.client.create(SECRET, kubeconfig_secret(name, kubeconfig))
            spec = {"secretName": name}
        await hub.client.create(MEMBER_CLUSTER, manifest(MEMBER_CLUSTER, name, spec=spec))

    async def all_ready() -> bool:
        members = map(MemberCluster.model_validate, await hub.client.list(MEMBER_CLUSTER))
        return all((ready := each.status.readiness) and ready.status == "True" for each in members)

    [dispatcher] = (service for service in hub.services if service.name == "dispatcher")
    await dispatcher.process.wait_until(all_ready, "find every member ready")


def _join_kubeconfigs(clusters: Mapping[str, Sandbox]) -> None:
    """Each cluster's administrator's kubeconfig gets a context for every cluster, and its own stays the current one."""
    files = {name: each.control_plane.kubeconfig for name, each in clusters.items()}
    own = {name: orjson.loads(path.read_bytes()) for name, path in files.items()}
    joined = {
        "clusters": [config["clusters"][0] | {"name": name} for name, config in own.items()],
        "users": [config["users"][0] | {"name": name} for name, config in own.items()],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}} for name in own],
    }
    for name, path in files.items():
        written = orjson.dumps(own[name] | joined | {"current-context": name})
        clusters[name].control_plane.workspace.write(path.name, written)
