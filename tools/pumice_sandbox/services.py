"""Pumice's CRDs and its three services, on a control plane of the sandbox."""

import asyncio
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import aiohttp

from pumice.api import kinds
from pumice.api.crd import custom_resource_definitions
from pumice.api.objects import JsonObject
from pumice.api.rights import ADD_ON_RIGHTS, RIGHTS, Rights
from pumice.kube.client import Client
from pumice.kube.errors import ApiError
from pumice_admission.registration import USUAL_PATHS, webhook_configurations
from pumice_sandbox import builders
from pumice_sandbox.control_plane import ControlPlane, succeeds
from pumice_sandbox.processes import LOOPBACK, Process, free_port
from pumice_sandbox.tasks import for_each

SYSTEM_NAMESPACE = "volcano-system"
WEBHOOK_REFUSAL = "denied the request"

_MODULES = {name: f"pumice_controllers.{name}" for name in ("descheduler", "dispatcher")}
_JOB_HOOKS = ["/jobs/mutate", "/jobs/validate"]
_DRY_RUN = {"dryRun": "All"}


async def install_crds(control_plane: ControlPlane, client: Client) -> None:
    """Also creates the services' namespace and grants their rights. Returns when every kind is served."""
    await client.create(kinds.NAMESPACE, builders.manifest(kinds.NAMESPACE, SYSTEM_NAMESPACE))
    await for_each(custom_resource_definitions(), lambda crd: client.create(kinds.CUSTOM_RESOURCE_DEFINITION, crd))
    for name, rights in (RIGHTS | ADD_ON_RIGHTS).items():
        await grant(client, _user(name), rights)

    async def served() -> bool:
        return all(await asyncio.gather(*(succeeds(client.list(kind)) for kind in kinds.CUSTOM_KINDS)))

    await control_plane.processes["kube-apiserver"].wait_until(served, "serve Pumice's kinds")


def _user(service: str) -> str:
    return f"pumice-{service}"


async def grant(client: Client, user: str, rights: Rights) -> None:
    for role, binding, namespace, granted in (
        (kinds.CLUSTER_ROLE, kinds.CLUSTER_ROLE_BINDING, "", rights.cluster),
        (kinds.ROLE, kinds.ROLE_BINDING, SYSTEM_NAMESPACE, rights.namespace),
    ):
        named: JsonObject = {"metadata": {"name": user, "namespace": namespace}}
        await client.create(role, named | {"rules": [right.rule(rights.own_name) for right in granted]})
        reference = {"apiGroup": role.group, "kind": role.kind, "name": user}
        await client.create(binding, named | {"roleRef": reference, "subjects": [{"kind": "User", "name": user}]})


async def fetch(url: str, seconds: float = 10) -> tuple[int, str]:
    """The status and the body. The status is 0 if nothing answers."""
    try:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(seconds)) as http, http.get(url) as response:
            return response.status, await response.text()
    except (aiohttp.ClientError, TimeoutError):
        return 0, ""


class Service:
    """`pumice-NAME` as a process, with the rights that the chart gives it. A relaunch keeps its addresses."""

    process: Process

    def __init__(self, name: str, control_plane: ControlPlane, *, replica: str = "") -> None:
        self.name = name
        self.control_plane = control_plane
        self.health_address = f"{LOOPBACK}:{free_port()}"
        self.title = "-".join(filter(None, ["pumice", name, replica]))
        self.environment: dict[str, str] = {}
        self._command: list[str] = []

    def launch(self, *flags: str, kubeconfig: Path | None = None) -> None:
        """Start it, without waiting. `flags` come last, so they override the sandbox's own."""
        # Through this interpreter, because where a package's scripts are put depends on how it was installed.
        self._command = [
            *(sys.executable, "-m", _MODULES.get(self.name, f"pumice_{self.name}")),
            f"--kubeconfig={kubeconfig or self.control_plane.kubeconfig_for(_user(self.name))}",
            f"--healthz-address={self.health_address}",
            *self._own_flags(),
            *flags,
        ]
        self.relaunch()

    def relaunch(self) -> None:
        """With the flags of the last launch."""
        self.process = self.control_plane.workspace.spawn(self.title, self._command, self.environment)

    def _own_flags(self) -> list[str]:
        if self.name == "agent":  # it has one port, and no leader
            return []
        return [f"--listen-address={self.health_address}", "--leader-elect=false"]

    async def fetch(self, path: str) -> tuple[int, str]:
        """The status and body of /healthz, /readyz or /metrics. The status is 0 while nothing answers."""
        return await fetch(f"http://{self.health_address}{path}")

    async def wait_ready(self) -> None:
        async def ready() -> bool:
            status, _ = await self.fetch("/readyz")
            return status == 200

        await self.process.wait_until(ready)


class Admission(Service):
    def __init__(self, control_plane: ControlPlane, *, replica: str = "") -> None:
        super().__init__("admission", control_plane, replica=replica)
        self._port = free_port()
        self.url = f"https://{LOOPBACK}:{self._port}"

    def _own_flags(self) -> list[str]:
        certificate = self.control_plane.serving_flags(self.title)
        return [f"--listen-address={LOOPBACK}", f"--port={self._port}", "--shutdown-delay=0s", *certificate]

    async def register(self, client: Client, more_paths: Sequence[str] = (), *, offline_pods: bool = False) -> None:
        """Make the API server call the usual webhooks and these others, and return when it does.

        With `offline_pods`, it also sends the pods that need batch resources.
        """
        more_paths = [*more_paths, "/pods/mutate"] if offline_pods else more_paths
        # The API server learns of the configurations of a kind in order, so once the last one acts, all do.
        others = [path for path in dict.fromkeys([*USUAL_PATHS, *more_paths]) if path not in _JOB_HOOKS]
        configurations = webhook_configurations(
            self.url, self.control_plane.authority.certificate, others + _JOB_HOOKS, only_offline_pods=offline_pods
        )
        for kind, in_force in (
            (kinds.MUTATING_WEBHOOKS, _jobs_get_defaults),
            (kinds.VALIDATING_WEBHOOKS, _jobs_get_checked),
        ):
            for configuration in configurations:
                if configuration["kind"] == kind.kind:
                    await client.create(kind, configuration)
            await self.process.wait_until(partial(in_force, client), "get called by the API server")


async def _jobs_get_defaults(client: Client) -> bool:
    try:
        stored = await client.create(kinds.JOB, builders.job("probe", builders.task("probe", 1)), query=_DRY_RUN)
    except ApiError:
        return False
    return "minAvailable" in stored["spec"]


async def _jobs_get_checked(client: Client) -> bool:
    try:
        await client.create(kinds.JOB, builders.job("probe", builders.task("probe", 1), minAvailable=2), query=_DRY_RUN)
    except ApiError as error:
        return WEBHOOK_REFUSAL in error.message
    return False
