"""The examples of NUMA and task topology, and the warning that they get without their plugins."""

import asyncio
from collections import Counter
from pathlib import Path

import yaml

from e2e.support import eventually, manifest, pod, pod_group, stays
from pumice.api import keys, kinds

EXAMPLES = Path(__file__).parent.parent / "examples/hardware"
CONFIGURED = f"--scheduler-conf={EXAMPLES / 'numa-scheduler.conf'}"


async def apply(cluster, name):
    for each in yaml.safe_load_all((EXAMPLES / name).read_text()):
        if each["kind"] == "Job":
            each["metadata"]["namespace"] = "default"
        await cluster.create(each)


async def placed(cluster, prefix):
    return {name: node for name, node in (await cluster.placements(prefix)).items() if node}


async def test_the_examples_are_placed_as_they_say_also_by_a_new_leader(cluster):
    await cluster.add_nodes(3, cpu=16)
    await asyncio.gather(cluster.scheduler.start(CONFIGURED), cluster.controllers.start(), cluster.admission.start())
    await eventually(lambda: cluster.get(kinds.QUEUE, "default"))
    await apply(cluster, "numa.yaml")
    await apply(cluster, "task-topology.yaml")
    await eventually(lambda: placed(cluster, "solve"), equals={"solve-solver-0": "n0", "solve-solver-1": "n0"})

    async def roles_by_node():
        return sorted(Counter((node, name[6]) for name, node in (await placed(cluster, "train")).items()).items())

    await eventually(lambda: cluster.phase(kinds.JOB, "train"), equals="Running")
    roles = await roles_by_node()
    assert [(role, count) for (_, role), count in roles] == [("p", 1), ("w", 2)] * 2
    assert len({node for (node, _), _ in roles}) == 2

    # No exporter has reported the solvers, and a new leader counts them all the same.
    await cluster.scheduler.stop()
    policy = {keys.NUMA_TOPOLOGY_POLICY: "single-numa-node"}
    await cluster.create(pod_group("late", 1), pod("late", "late", cpu=2, memory="1Gi", annotations=policy))
    await cluster.scheduler.start(CONFIGURED)

    async def why():
        return (await cluster.status(kinds.POD, "late"))["conditions"][0]["message"]

    want = "0/3 nodes are unavailable: 1 container main cannot be assigned by numa, 2 numa info is empty."
    await eventually(why, equals=want)

    await cluster.delete(kinds.NODE, "n0")
    await eventually(lambda: cluster.names(kinds.NUMATOPOLOGY), equals=[])


async def test_a_job_that_the_configuration_cannot_honour_runs_and_is_warned_once(cluster):
    async def warnings(name):
        events = await cluster.list(kinds.EVENT)
        about = (each for each in events if each["involvedObject"]["name"] == name and each["reason"] == "NotHonoured")
        return [(each["type"], each["count"], each["message"].partition(": ")[2]) for each in about]

    def job(name, *owners):
        group = pod_group(name, 1)
        group["metadata"]["ownerReferences"] = owners
        return group, pod(name, name, annotations={keys.NUMA_TOPOLOGY_POLICY: "restricted"})

    want = [("Warning", 1, "a NUMA policy needs the plugin numa-aware")]
    await cluster.add_nodes(1)
    await cluster.create(manifest(kinds.CONFIG_MAP, "owner", namespace="default"))
    uid = (await cluster.get(kinds.CONFIG_MAP, "owner"))["metadata"]["uid"]
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": uid, "controller": True}
    await cluster.create(*job("first", owner))
    await cluster.scheduler.start()
    await eventually(lambda: warnings("first"), equals=want)
    await eventually(lambda: warnings("owner"), equals=want)
    assert await cluster.placements() == {"first": "n0"}

    await cluster.scheduler.stop()
    await cluster.scheduler.start()
    await cluster.create(*job("second", owner))
    await eventually(lambda: warnings("second"), equals=want)
    await stays(lambda: warnings("first"), equals=want, seconds=0.3)
    assert await warnings("owner") == want
