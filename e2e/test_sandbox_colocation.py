"""Colocation from end to end: `pumice sandbox up --colocation`, and the manifests of examples/colocation."""

import shutil
from pathlib import Path

import pytest

from e2e.support import eventually, stays
from e2e.support.cluster import ClusterView
from e2e.support.prometheus import Prometheus
from pumice.api import keys
from pumice.api.kinds import COLOCATION_CONFIGURATION, JOB, NODE, POD
from pumice.api.quantity import value
from pumice.kube.client import Client
from pumice.kube.config import load_cluster
from pumice_sandbox.cgroups.tree import BEST_EFFORT, BURSTABLE, Cgroup, CgroupTree
from pumice_sandbox.processes import LOOPBACK, free_port

EXAMPLES = Path(__file__).parents[1] / "examples" / "colocation"
WORKER = "crunch-worker-0"
TAINT = "volcano.sh/offline-job-evicting"


class OneNode(ClusterView):
    def __init__(self, client, record, layout):
        super().__init__(client, Path(record["programs"]), Path(record["kubeconfig"]))
        self.cgroups = CgroupTree(Path(record["clusters"][0]["node_files"]) / "node-0" / "sys/fs", *layout)

    async def run(self, *arguments):
        result = await self.kubectl(*arguments)
        assert result.returncode == 0, result.stderr

    async def online_use(self, cores):
        usage = f"{keys.SIMULATED_USAGE}=cpu={cores},memory=4Gi"
        await self.run("annotate", "--overwrite", "pod", "-l", "app=web", usage)

    async def offered(self, resource):
        return value((await self.status(NODE, "node-0"))["allocatable"][resource])

    async def taints(self):
        return [taint["key"] for taint in (await self.get(NODE, "node-0"))["spec"].get("taints", ())]

    async def running(self, prefix):
        pods = list((await self.pods(prefix)).values())
        assert [pod["status"]["phase"] for pod in pods] == ["Running"]
        return pods[0]

    async def worker_uid(self):
        return (await self.get(POD, WORKER))["metadata"]["uid"]

    def cores_allowed(self, cgroup):
        file = "cpu.max" if self.cgroups.version == 2 else "cpu.cfs_quota_us"
        quota, *_ = self.cgroups.read(cgroup, file).split() or ["max"]
        return float("inf") if quota in ("max", "-1") else int(quota) / 100_000

    def throttled_periods(self, cgroup):
        return int(dict(map(str.split, self.cgroups.read(cgroup, "cpu.stat").splitlines()))["nr_throttled"])


@pytest.fixture
def prometheus_port():
    return shutil.which("prometheus") and free_port()


@pytest.fixture
def layout():
    """The version and the driver, if they are not the default."""
    return ()


@pytest.fixture
async def sandbox(shell, prometheus_port, layout):
    flags = [f"--cgroup-{name}={choice}" for name, choice in zip(("version", "driver"), layout, strict=False)]
    flags += [f"--prometheus={prometheus_port}"] if prometheus_port else []
    result = shell.pumice("sandbox", "up", "--colocation", "--nodes=1", "--cpu=8", "--memory=32Gi", *flags)
    assert result.returncode == 0, result.stderr
    record = shell.sandbox_record()
    shell.note_family(record["pid"])
    async with Client(load_cluster(record["kubeconfig"]), agent="test") as client:
        yield OneNode(client, record, layout)
    print((Path(record["logs"]) / "pumice-agent-node-0.log").read_text())  # noqa: T201 - shown if the test failed
    assert shell.pumice("sandbox", "down").returncode == 0
    await eventually(shell.survivors, equals={})


async def run_and_throttle(sandbox):
    """Returns the online pod, and the cgroup of the offline one."""
    offline_class = Cgroup(BEST_EFFORT)

    # The service reserves 7 of the 8 CPUs and uses 1, so 60% of 7 are offered again.
    await sandbox.run("apply", "-f", EXAMPLES / "configuration.yaml", "-f", EXAMPLES / "online.yaml")
    web = await eventually(lambda: sandbox.running("web"))

    async def offers_idle_room():
        assert await sandbox.offered(keys.BATCH_CPU) == pytest.approx(4200, rel=0.15)
        assert await sandbox.offered(keys.BATCH_MEMORY) == pytest.approx(0.6 * 28 * 2**30, rel=0.15)
        return (await sandbox.status(COLOCATION_CONFIGURATION, "nodes"))["nodes"] == 1

    await eventually(offers_idle_room)

    # The job's 3 CPUs fit only there, and the agent holds it to them.
    await sandbox.run("apply", "-f", EXAMPLES / "offline.yaml")
    worker = await eventually(lambda: sandbox.running(WORKER))
    assert worker["spec"]["containers"][0]["resources"]["requests"].keys() == {keys.BATCH_CPU, keys.BATCH_MEMORY}
    offline = Cgroup(BEST_EFFORT, worker["metadata"]["uid"])
    await eventually(lambda: sandbox.cores_allowed(offline), equals=3)
    memory_limit = "memory.max" if sandbox.cgroups.version == 2 else "memory.limit_in_bytes"
    await eventually(lambda: sandbox.cgroups.read(offline, memory_limit), equals=str(4 * 2**30))
    await eventually(lambda: sandbox.cgroups.read(offline, "cpu.idle"), equals="1")

    # More online use leaves 70% of 8, less 4.
    await sandbox.online_use(4)
    await eventually(lambda: 1 < sandbox.cores_allowed(offline_class) < 2)
    # In v1 no quota may exceed its parent's, so the container's own is lowered too, and is the one that bites.
    container = offline.container(worker["status"]["containerStatuses"][0]["containerID"])
    held = offline_class if sandbox.cgroups.version == 2 else container
    periods = sandbox.throttled_periods(held)
    await eventually(lambda: sandbox.throttled_periods(held) > periods)
    await stays(sandbox.worker_uid, equals=offline.pod_uid)
    assert await sandbox.taints() == []
    return web, offline


@pytest.mark.parametrize(("layout", "prometheus_port"), [((1, "cgroupfs"), None)], ids=["v1-cgroupfs"])
async def test_the_other_version_and_driver(sandbox):
    await run_and_throttle(sandbox)


async def test_offline_work_uses_idle_room_gives_way_and_comes_back(sandbox, prometheus_port):
    web, offline = await run_and_throttle(sandbox)

    # Still more takes the node past 80%, whatever the job is held to.
    await sandbox.online_use(8)
    await eventually(sandbox.taints, equals=[TAINT])

    async def evicted():
        assert await sandbox.worker_uid() != offline.pod_uid
        return [event["message"] for event in await sandbox.events(WORKER) if event["reason"] == "Evicted"]

    await eventually(evicted, equals=["Evict offline pod due to cpu resource pressure"])
    await stays(lambda: sandbox.placements(WORKER), equals={})
    assert not sandbox.cgroups.path(offline, "cpu.max").parent.exists()
    if prometheus_port:
        server = Prometheus(f"{LOOPBACK}:{prometheus_port}")

        async def measured_cores():
            return round((await server.values("rate(container_cpu_usage_seconds_total[4s])", by="pod"))[name])

        name = web["metadata"]["name"]
        await eventually(measured_cores, equals=8)

    await sandbox.online_use(1)
    await eventually(sandbox.taints, equals=[])
    await eventually(lambda: sandbox.running(WORKER))
    await eventually(lambda: sandbox.phase(JOB, "crunch"), equals="Running")

    online = Cgroup(BURSTABLE, web["metadata"]["uid"])
    assert (await sandbox.running("web"))["status"] == web["status"]
    assert sandbox.cores_allowed(online) == float("inf")
    assert sandbox.cgroups.read(online, "cpu.idle") == "0"
