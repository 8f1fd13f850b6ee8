"""Placement by network topology from end to end, on the example's racks."""

from pathlib import Path

from e2e.support import eventually, job, node, task
from pumice.api.kinds import HYPER_NODE, JOB, POD, POD_GROUP
from pumice_scheduler.engine.group_info import ALLOCATED_HYPER_NODE
from tests.scheduler.network.switches import hard, hyper_node

EXAMPLE = Path(__file__).parents[1] / "examples/hardware/network-topology.yaml"


async def test_partitions_keep_to_their_racks_through_a_cycle_and_a_restart(pumice):
    async def racks():
        placed = await pumice.placements("pipeline-")
        return [int(placed[name].removeprefix("node-")) // 2 for name in sorted(placed) if placed[name]]

    async def noted_domain():
        return (await pumice.list(POD_GROUP))[0]["metadata"]["annotations"].get(ALLOCATED_HYPER_NODE)

    async def cycles():
        _, report = await pumice.scheduler.readyz()
        return report["ready"], [each["message"] for each in report["faults"] if "cycle" in each["message"]]

    async def says_why():
        (condition,) = (await pumice.status(POD, "wide-w-2"))["conditions"]
        return "no HyperNode up to tier 1 has room for 3 pod(s) of the job: the best is" in condition["message"]

    loop = hyper_node("x", 1, children=["y"]), hyper_node("y", 2, children=["x"])
    await pumice.create(*(node(f"node-{index}", gpu=8) for index in range(6)), *loop)
    assert (await pumice.kubectl("apply", f"--filename={EXAMPLE}")).returncode == 0
    await eventually(racks, equals=[0, 0, 1, 1])
    await eventually(noted_domain, equals="spine")
    await eventually(cycles, equals=(True, ["HyperNode x is in a cycle, x -> y -> x, so its member y is ignored"]))
    await pumice.delete(HYPER_NODE, "y")
    await eventually(cycles, equals=(True, []))

    # A new scheduler finds a rack that is free and no less tight, and a partition that lacks a pod.
    await eventually(lambda: pumice.phase(JOB, "pipeline"), equals="Running")
    await pumice.scheduler.stop()
    await pumice.create(hyper_node("rack-0", 1, ["node-4", "node-5"]))
    await pumice.patch(HYPER_NODE, "spine", hyper_node("spine", 2, children=["rack-0", "rack-a", "rack-b"]))
    await pumice.delete(POD, "pipeline-stage-3")
    await eventually(racks, equals=[0, 0, 1])
    await pumice.scheduler.start()
    await eventually(racks, equals=[0, 0, 1, 1])

    await pumice.create(job("wide", task("w", 3, gpu=5), networkTopology=hard(1), minAvailable=3))
    await eventually(says_why)
