"""pumice-agent as a process, on a real API server and on cgroups in a temporary folder."""

import asyncio
import json
import time
from contextlib import asynccontextmanager

from e2e.support import eventually, job, stays, task
from e2e.support.faults import FaultProxy, answer, watches, writes
from pumice.api.colocation import AGENT_CONDITION
from pumice.api.kinds import COLOCATION_CONFIGURATION, CONFIG_MAP, DISRUPTION_BUDGET, JOB, NODE, POD, POD_GROUP
from pumice.api.quantity import value
from pumice_sandbox.builders import manifest, queue
from pumice_sandbox.tasks import in_background
from tests.agent.rig import BATCH, GI, Cgroups, container

SYSTEM, CONFIG = "volcano-system", "volcano-agent-configuration"
OVERSUBSCRIPTION, TAINT = "volcano.sh/oversubscription", "volcano.sh/offline-job-evicting"
OFFLINE = {"volcano.sh/qos-level": "BE"}


class Node:
    """A node, its cgroups and its agent. `cores` says how busy each cgroup is."""

    def __init__(self, cluster, cgroups, name="n0"):
        self.cluster, self.cgroups, self.name, self.cores = cluster, cgroups, name, {}
        self.agent = cluster.replica("agent", name)

    def environment(self):
        return self.cgroups.environment() | {"KUBE_NODE_NAME": self.name}

    async def start(self, *flags, **how):
        await self.agent.start("--sample-period=100ms", *flags, environment=self.environment(), **how)

    async def burn(self):
        then = time.monotonic()
        while True:
            await asyncio.sleep(0.01)
            now = time.monotonic()
            for cgroup, cores in self.cores.items():
                self.cgroups.spend(cgroup, cores * (now - then))
            then = now

    async def run_pod(self, name, main, annotations=None, **spec):
        body = manifest(POD, name, labels={"app": name}, annotations=annotations)
        await self.cluster.create(body | {"spec": {"nodeName": self.name, "containers": [main], **spec}})
        return await self.adopt(name)

    async def adopt(self, name):
        """Gives a pod its cgroups, and returns its own."""
        await eventually(lambda: self.cluster.phase(POD, name), equals="Running")
        raw = await self.cluster.get(POD, name)
        [main] = raw["status"]["containerStatuses"]
        main["containerID"] = "containerd://c0"
        self.cgroups.add(raw)
        await self.cluster.patch(POD, name, {"status": {"containerStatuses": [main]}}, subresource="status")
        return self.cgroups.of(raw)

    async def configure(self, text):
        await self.cluster.patch(CONFIG_MAP, CONFIG, {"data": {"colocation-config": text}}, SYSTEM)

    async def get(self):
        return await self.cluster.get(NODE, self.name)

    async def offered(self):
        status = (await self.get())["status"]
        capacity, allocatable = (
            {resource: value(status[side][name]) for resource, name in BATCH.items() if name in status[side]}
            for side in ("capacity", "allocatable")
        )
        assert capacity == allocatable
        return capacity

    async def condition(self):
        conditions = (await self.get())["status"]["conditions"]
        return next((each for each in conditions if each["type"] == AGENT_CONDITION), {})

    async def reason(self):
        return (await self.condition()).get("reason")

    async def taints(self):
        return [taint["key"] for taint in (await self.get())["spec"].get("taints", ())]

    async def marks(self):
        return (await self.get())["metadata"].get("annotations", {}).get("pumice.io/agent-changes")

    async def faults(self):
        status, report = await self.agent.readyz()
        return status, " | ".join(fault["message"] for fault in report.get("faults", ()))


@asynccontextmanager
async def a_node(cluster, folder, version, driver, **fields):
    await cluster.add_nodes(1, labels={OVERSUBSCRIPTION: "true"}, **fields)
    node = Node(cluster, Cgroups(folder, version, driver))
    async with in_background(node.burn()):
        yield node


def config(**blocks):
    return json.dumps({"globalConfig": blocks})


async def messages(cluster, name, reason):
    return [event["message"] for event in await cluster.events(name) if event["reason"] == reason]


async def test_the_configuration_is_made_followed_and_undone(cluster, tmp_path):
    async with a_node(cluster, tmp_path, 2, "systemd") as node:
        cgroups, agent = node.cgroups, node.agent
        cgroups.hold(cgroups.root, 12 * GI)
        await node.start()
        await eventually(node.offered, equals={"cpu": 4800, "memory": 12 * GI})
        gauge = "volcano_agent_oversubscription_resource_quantity"
        assert await agent.metric(gauge, node="n0", resource="cpu") == 4800
        made = json.loads((await cluster.get(CONFIG_MAP, CONFIG, SYSTEM))["data"]["colocation-config"])
        assert made["globalConfig"]["evictingConfig"]["evictingCPUHighWatermark"] == 80
        assert (await node.reason(), await node.faults()) == ("InForce", (200, ""))
        version = (await node.get())["metadata"]["resourceVersion"]
        await stays(lambda: agent.metric("pumice_agent_cgroup_faults"), equals=0, seconds=0.8)
        assert (await node.get())["metadata"]["resourceVersion"] == version, "a steady node is not written"

        annotations = {"volcano.sh/enable-quota-burst": "true", "volcano.sh/colocation-config": "{"}
        web = await node.run_pod("web", container(cpu=(1, 2)), annotations)
        offline = await node.run_pod("offline", container(batch_cpu=(500, 500)), OFFLINE)
        await eventually(lambda: cgroups.text(offline, "cpu.max"), equals="50000 100000")
        on = {"enable": True}
        await node.configure(config(cpuQosConfig=on, cpuThrottlingConfig=on, networkQosConfig=on, memoryQosV2Config=on))
        await cluster.create(manifest(COLOCATION_CONFIGURATION, "burst", spec={"cpuBurstConfig": on}))
        files = (offline, "cpu.idle"), (web, "cpu.max.burst"), (cgroups.of_class("BestEffort"), "cpu.max")

        def written():
            return [cgroups.get(*each) for each in files]

        await eventually(written, equals=[1, 200000, 640000])
        await eventually(node.reason, equals="FeatureUnsupported")
        status, faults = await node.faults()
        assert status == 200
        assert "NetworkQoS is on but unsupported" in faults
        assert "NetworkQoS is on but unsupported" in (await node.condition())["message"]
        await eventually(lambda: messages(cluster, "web", "ColocationConfigParseFailed"))

        await node.configure(config(evictingConfig={"evictingCPULowWatermark": 90}))
        await eventually(node.reason, equals="InvalidConfiguration")
        status, faults = await node.faults()
        assert (status, written()) == (200, [1, 200000, 640000])
        assert "evictingCPULowWatermark (90) is above" in faults

        assert await agent.stop() == 0
        assert await node.reason() == "AgentStopped"
        await node.start(ready=False)
        await eventually(node.offered, "without a good configuration nothing is sold", equals={"cpu": 0, "memory": 0})
        assert ((await node.faults())[0], written()) == (503, [1, 200000, 640000])

        agent.kill()
        await cluster.patch(NODE, "n0", {"spec": {"taints": [{"key": TAINT, "effect": "NoSchedule"}]}})
        await node.configure(config(overSubscriptionConfig={"enable": False}))
        await node.start()
        await eventually(node.marks, equals=None)
        assert (written(), await node.offered(), await node.taints()) == ([0, 0, None], {}, [])
        await eventually(node.condition, equals={})
        assert (await node.get())["metadata"]["labels"][OVERSUBSCRIPTION] == "false"
        assert await cluster.names(POD) == ["web"]


async def test_volcanos_variables_and_the_files_that_volcano_reads_are_enough(cluster, tmp_path):
    """Four agents at the default period, each on a tree without anything else."""
    combinations = [(version, driver) for version in (1, 2) for driver in ("cgroupfs", "systemd")]
    await cluster.add_nodes(len(combinations), labels={OVERSUBSCRIPTION: "true"})
    await cluster.create(manifest(CONFIG_MAP, CONFIG, namespace=SYSTEM) | {"data": {"colocation-config": config()}})

    async def check(name, version, driver):
        node = Node(cluster, cgroups := Cgroups(tmp_path / name, version, driver), name)
        main = container(batch_cpu=(1500, 1500), batch_memory=(GI, GI))
        offline = await node.run_pod(f"on-{name}", main, OFFLINE)
        cgroups.hold(cgroups.root, 12 * GI)
        settings = "cpu.weight", "cpu.max", "memory.max"
        kept = {cgroups.path(cgroups.root, file).resolve() for file in (cgroups.cpu_file(), "memory.stat")}
        for folder in (cgroups.path(offline, file) for file in settings):
            kept |= {path.resolve() for path in folder.parent.rglob(folder.name)}
        for path in list(cgroups.mount.rglob("*")):
            if path.is_file() and path.resolve() not in kept:
                path.unlink()
        told = {"KUBE_POD_NAMESPACE": SYSTEM, "CGROUP_DRIVER": driver, "VOLCANO_TEST_CGROUP_VERSION": f"v{version}"}
        await node.agent.start(environment=node.environment() | told)
        await eventually(node.offered, equals={"cpu": 4800, "memory": 12 * GI})
        want = [{1: 1536, 2: 150}[version], 150000, GI]
        await eventually(lambda: [cgroups.get(offline, file) for file in settings], equals=want)
        assert (await node.reason(), await node.faults()) == ("InForce", (200, ""))
        assert "Interference stays off: the node's cgroups have no pressure" in (await node.condition())["message"]
        return node

    nodes = await asyncio.gather(*(check(f"n{index}", *each) for index, each in enumerate(combinations)))
    await nodes[0].configure(config(interferenceConfig={"enable": True}))
    await eventually(nodes[0].reason, "now that it was asked for", equals="FeatureUnsupported")


async def test_pressure_evicts_one_offline_pod_at_a_time_and_the_node_recovers(cluster, tmp_path):
    foreign = {"key": "dedicated", "effect": "PreferNoSchedule"}
    async with a_node(cluster, tmp_path, 1, "cgroupfs", taints=[foreign]) as node:
        await asyncio.gather(node.start(), cluster.controllers.start())
        await eventually(node.reason, "the ConfigMap that the agent makes asks for nothing", equals="InForce")
        await node.run_pod("web", container(memory="8Gi"))
        await node.run_pod("guarded", container(batch_memory=(4 * GI, 4 * GI)), OFFLINE)
        budget = {"minAvailable": 1, "selector": {"matchLabels": {"app": "guarded"}}}
        await cluster.create(manifest(DISRUPTION_BUDGET, "guard", spec=budget))
        policies = [{"event": "PodEvicted", "action": "RestartJob"}]
        await cluster.create(queue("default"), job("train", task("w", 1, annotations=OFFLINE), policies=policies))
        group = (await eventually(lambda: cluster.names(POD_GROUP)))[0]
        await cluster.patch(POD_GROUP, group, {"status": {"phase": "Inqueue"}})
        first = await eventually(lambda: cluster.get(POD, "train-w-0"))
        await cluster.bind("train-w-0", "n0")
        await node.adopt("train-w-0")
        await eventually(lambda: cluster.phase(JOB, "train"), equals="Running")

        node.cgroups.hold(node.cgroups.root, 20 * GI)
        evicted = await eventually(lambda: messages(cluster, "train-w-0", "Evicted"))
        assert evicted == ["Evict offline pod due to memory resource pressure"]
        assert await node.taints() == ["dedicated", TAINT]
        assert "disruption budget" in (await eventually(lambda: messages(cluster, "guarded", "FailedEviction")))[0]
        assert "pumice.io/Evicted" not in str(await cluster.status(POD, "guarded"))
        noted = await eventually(lambda: messages(cluster, group, "Evict"))
        assert noted == ["memory pressure on node n0: evicted 1 pod (train-w-0)"]

        async def restarted():
            status = await cluster.status(JOB, "train")
            return status.get("version") and status

        assert not (await eventually(restarted)).get("retryCount")
        assert first["metadata"]["uid"] not in [pod["metadata"]["uid"] for pod in await cluster.list(POD)]
        assert await node.agent.metric("pumice_agent_evictions_total", cause="memory", result="evicted") == 1

        node.cgroups.hold(node.cgroups.root, 12 * GI)
        await stays(node.taints, "between the watermarks", equals=["dedicated", TAINT], seconds=0.5)
        node.cgroups.hold(node.cgroups.root, 9 * GI)
        await eventually(node.taints, equals=["dedicated"])

        await cluster.delete(DISRUPTION_BUDGET, "guard")
        node.cores[node.cgroups.root] = 16
        evicted = await eventually(lambda: messages(cluster, "guarded", "Evicted"))
        assert evicted == ["Evict offline pod due to cpu resource pressure"]
        assert await cluster.phase(POD, "web") == "Running"

        await cluster.patch(NODE, "n0", {"metadata": {"labels": {OVERSUBSCRIPTION: None}}})
        await eventually(node.marks, equals=None)
        assert (await node.offered(), await node.taints()) == ({}, ["dedicated"])


async def test_interference_is_throttled_while_the_api_server_fails_and_evicted_once_it_works(cluster, tmp_path):
    async with a_node(cluster, tmp_path, 2, "cgroupfs") as node, FaultProxy(cluster.control_plane) as proxy:
        cgroups = node.cgroups
        web = await node.run_pod("web", container(cpu=1))
        offline = await node.run_pod("offline", container(), OFFLINE)
        await node.start(kubeconfig=proxy.kubeconfig)
        await eventually(node.offered)
        selectors = {request.query.get("fieldSelector") for request in proxy.seen(watches)}
        assert {"metadata.name=n0", "spec.nodeName=n0"} <= selectors

        def quota():
            return cgroups.get(cgroups.of_class("BestEffort"), "cpu.max")

        with proxy.injecting(answer(500, "the server is unwell"), writes):
            node.cores[offline] = 4
            cgroups.stall(web, 50)
            await eventually(quota, equals=10000)
        [message] = await eventually(lambda: messages(cluster, "offline", "Evicted"))
        assert "an online pod waits for cpu 50% of the time, although offline work is held to 100 millicores" in message
        await eventually(quota, "the stall has another cause now", equals=None)
        cgroups.stall(web, 0)
        await eventually(node.taints, equals=[])
        assert await cluster.names(POD) == ["web"]
