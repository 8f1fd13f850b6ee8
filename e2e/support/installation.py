"""A real `pumice sandbox up --bare --exec`, into which real Helm installs the chart. See the fixture `bare_sandbox`.

await bare_sandbox.install()
await bare_sandbox.create(job("train", working_task("worker", 2, UNTIL_DELETED)))
await bare_sandbox.upgrade("--set=custom.scheduler_log_level=4")
"""

import asyncio
import json
import os
from contextlib import asynccontextmanager
from pathlib import Path

from e2e.support.cluster import ClusterView
from e2e.support.containers import NO_DNS, container
from e2e.support.waiting import eventually
from hack.helm import CHART
from pumice.api.kinds import DEPLOYMENT, POD
from pumice.kube.client import Client
from pumice.kube.config import load_cluster
from pumice_sandbox.builders import task
from pumice_sandbox.control_plane import AUDIT_LOG

RELEASE, NAMESPACE = "volcano", "volcano-system"
COMPONENTS = ("admission", "controllers", "scheduler")
# Only root may listen on 443, so only root tests the chart's own port.
VALUES = [] if os.geteuid() == 0 else ["--set=basic.admission_service_port=8443"]
DASHBOARD = [f"--set=custom.dashboard_enable=true,custom.dashboard_service_port={8080 if VALUES else 80}"]
_WAIT = ("--wait", "--timeout=5m")


def working_task(name, replicas, script, mounts=()):
    """A job's task whose pods run a shell script."""
    main = container(script, mounts=mounts, resources={"limits": {"cpu": "1"}})
    return task(name, replicas, containers=[main], **NO_DNS)


class BareSandbox(ClusterView):
    def __init__(self, client, record, shell, helm):
        super().__init__(client, Path(record["programs"]), Path(record["kubeconfig"]))
        self._audit_log = Path(record["logs"]) / AUDIT_LOG
        self._shell, self._helm = shell, helm

    async def helm(self, *arguments):
        """Runs Helm in the release's namespace. Returns its output, or raises `HelmError`."""
        return await asyncio.to_thread(self._helm, *arguments, f"--namespace={NAMESPACE}", kubeconfig=self.kubeconfig)

    async def install(self, *flags):
        await self.helm("install", RELEASE, CHART, "--create-namespace", *_WAIT, *VALUES, *flags)

    async def upgrade(self, *flags):
        """Returns when the old pods have gone too."""
        await self.helm("upgrade", RELEASE, CHART, *_WAIT, *VALUES, *flags)
        await eventually(self._is_rolled_out, "the old pods go", seconds=120)

    async def uninstall(self):
        await self.helm("uninstall", RELEASE, *_WAIT)
        await eventually(self.own_pods, "Pumice's pods go", equals={}, seconds=120)

    async def own_pods(self, component=""):
        """By name, the pods of all the services or of one."""
        selector = f"app.kubernetes.io/component={component}" if component else "app.kubernetes.io/name=pumice"
        return {pod["metadata"]["name"]: pod for pod in await self.list(POD, NAMESPACE, selector)}

    async def _is_rolled_out(self):
        wanted = sum(each["spec"]["replicas"] for each in await self.list(DEPLOYMENT, NAMESPACE))
        return len(await self.own_pods()) == wanted

    async def pumice(self, *arguments):
        """Runs the `pumice` command against this cluster. Returns the CompletedProcess, whatever the exit code."""
        return await asyncio.to_thread(self._shell.pumice, *arguments)

    def audited_requests(self):
        """What the API server has recorded of every request by a ServiceAccount."""
        *whole_lines, _ = self._audit_log.read_text().split("\n")
        return [json.loads(line) for line in whole_lines]

    def forbidden_requests(self):
        """Each as `ACCOUNT VERB PATH`."""
        return {
            f"{each['user']['username'].rpartition(':')[2]} {each['verb']} {each['requestURI'].partition('?')[0]}"
            for each in self.audited_requests()
            if each["responseStatus"]["code"] == 403
        }

    async def show_state(self):
        """pytest shows what is printed here only for a test that failed."""
        reports = [("get", "pods,events", "--all-namespaces")]
        reports += [("logs", name, "--tail=60", f"--namespace={NAMESPACE}") for name in await self.own_pods()]
        for arguments in reports:
            print(f"---- {' '.join(arguments)} ----\n{(await self.kubectl(*arguments)).stdout}")  # noqa: T201


@asynccontextmanager
async def open_bare_sandbox(shell, helm, bubblewrap):
    """The shell stops the sandbox when it closes."""
    shell.environment["PATH"] += f"{os.pathsep}{bubblewrap.parent}"
    started = await asyncio.to_thread(shell.pumice, "sandbox", "up", "--bare", "--exec")
    assert started.returncode == 0, started.stderr
    record = shell.sandbox_record()
    shell.environment["KUBECONFIG"] = record["kubeconfig"]
    async with Client(load_cluster(Path(record["kubeconfig"])), agent="tests") as client:
        sandbox = BareSandbox(client, record, shell, helm)
        yield sandbox
        await sandbox.show_state()
