"""Node usage: the real scheduler with a real Prometheus, and with an adapter behind the real API server."""

import json
from pathlib import Path

import pytest
import yaml

from e2e.support import eventually, node, pod, pod_group, stays
from e2e.support.metrics_adapter import custom_metrics
from e2e.support.prometheus import SimulatedLoad, measuring, metric_complaints
from pumice.api.kinds import POD, QUEUE
from pumice.api.objects import Key
from pumice.usage.prometheus import read_node
from pumice.usage.settings import parse_source
from pumice.usage.sources import node_usage, pod_usage

EXAMPLE = Path(__file__).parents[1] / "examples" / "usage" / "scheduler.conf"


def example(rescheduling="5m", **metrics):
    file = yaml.safe_load(EXAMPLE.read_text().replace("interval: 5m", f"interval: {rescheduling}"))
    return yaml.safe_dump(file | {"metrics": file["metrics"] | {"interval": "200ms", **metrics}})


async def faults(cluster):
    status, report = await cluster.scheduler.readyz()
    assert status == 200
    return [fault["message"] for fault in report["faults"]]


async def why(cluster, name):
    return (await cluster.status(POD, name))["conditions"][0]["message"]


async def test_the_example_relieves_a_hot_node_and_scheduling_outlives_prometheus(cluster, tmp_path):
    load, conf = SimulatedLoad(), tmp_path / "volcano-scheduler.conf"
    load.node("hot", cpu=0.95, memory=0.5)
    load.node("cold:9100", cpu=0.1, memory=0.1)
    await cluster.create(
        *(node(name, cpu=10, labels={"name": name}) for name in ("hot", "cold", "blind")),
        *(pod_group(name, size) for name, size in (("gang", 2), ("web", 1), ("new", 1), ("pinned", 1))),
        *(pod(f"gang-{index}", "gang", cpu=1, nodeName="hot") for index in range(2)),
        *(pod(f"web-{index}", "web", cpu=1, nodeName="hot") for index in range(2)),
        pod("new-0", "new", cpu=1),
        pod("pinned", "pinned", cpu=1, nodeSelector={"name": "hot"}),
    )
    async with measuring(load) as server:
        address = server.url.replace("//", "//me:hunter2@")
        conf.write_text(example(address=address))
        await cluster.scheduler.start(f"--scheduler-conf={conf}")
        await eventually(lambda: cluster.placements("new"), equals={"new-0": "cold"})
        reason = await eventually(lambda: why(cluster, "pinned"))
        assert "1 the CPU load of the node exceeds the upper limit." in reason
        assert "at least 95% of their CPU" in reason
        assert await faults(cluster) == []
        assert await cluster.scheduler.metric("pumice_usage_unmeasured_nodes") == 1
        assert await cluster.scheduler.metric("pumice_usage_node_ratio", node_name="hot", resource="memory") == 0.5
        assert await metric_complaints(await cluster.scheduler.metrics()) == []

        await eventually(lambda: cluster.phase(POD, "web-1"), equals="Running")
        conf.write_text(example("1s", address=address))
        await eventually(lambda: cluster.placements("web"), equals={})
        await cluster.create(pod("web-2", "web", cpu=1))
        await eventually(lambda: cluster.placements("web"), equals={"web-2": "cold"})
        await stays(lambda: cluster.placements("gang"), equals={"gang-0": "hot", "gang-1": "hot"})

    await eventually(lambda: cluster.scheduler.metric("pumice_usage_source_up"), equals=0)
    [fault] = await faults(cluster)
    assert fault.startswith("node usage is not read: ")
    await cluster.create(pod("new-1", "new", cpu=1))
    await eventually(lambda: cluster.placements("new-1"), equals={"new-1": "cold"})
    assert not await cluster.placements("pinned")
    shown = [await cluster.scheduler.readyz(), await cluster.get(QUEUE, "root"), await cluster.scheduler.metrics()]
    assert "hunter2" not in json.dumps(shown) + cluster.scheduler.log()

    conf.write_text(example(type=""))
    await eventually(lambda: cluster.placements("pinned"), equals={"pinned": "hot"})


async def test_an_adapter_is_read_with_the_schedulers_own_rights(cluster, tmp_path):
    conf, usage = tmp_path / "volcano-scheduler.conf", {"n0": ("900m", "100m")}
    conf.write_text(example(type="prometheus_adaptor", address=""))
    await cluster.create(node("n0"), pod_group("g", 1))
    await cluster.scheduler.start(f"--scheduler-conf={conf}")
    unserved = "cannot read node_cpu_usage_avg from the custom metrics API: the cluster does not serve it"
    await eventually(lambda: faults(cluster), equals=[f"node usage is not read: {unserved}"])
    async with custom_metrics(cluster, usage):
        await eventually(lambda: faults(cluster), equals=[])
        await cluster.create(pod("p", "g", cpu=1))
        assert "at least 90% of their CPU" in await eventually(lambda: why(cluster, "p"))
        usage["n0"] = "800m", "100m"
        await eventually(cluster.placements, equals={"p": "n0"})


async def test_the_queries_on_a_real_prometheus():
    load = SimulatedLoad()
    load.node("named", cpu=0.9, memory=0.5)
    load.node("10.0.0.1:9100", cpu=0.3, memory=0.4)
    load.node("just-joined", cpu=0.1, memory=0.2, age=45)
    load.pod("a", "twin", cores=2, memory=100)
    load.pod("b", "twin", cores=0.5, memory=10)
    nodes = {"named": (), "by-address": ("10.0.0.1",), "just-joined": (), "silent": ()}
    async with measuring(load) as server:
        source = parse_source({"type": "prometheus", "address": server.url})
        named = await read_node(source, "named", 600)
        assert (named.cpu, named.memory) == pytest.approx((0.9, 0.5), abs=0.01)
        assert await read_node(source, "silent", 600) is None
        for window in 600, 120, 4:
            found = await node_usage(source, None, nodes, window)
            rounded = {name: (round(each.cpu, 2), round(each.memory, 2)) for name, each in found.items()}
            assert rounded == {"named": (0.9, 0.5), "by-address": (0.3, 0.4), "just-joined": (0.1, 0.2)}
            pods = {Key("a", "twin"): (2000, 100), Key("b", "twin"): (500, 10)}
            assert await pod_usage(source, None, window) == {k: pytest.approx(v, rel=0.01) for k, v in pods.items()}
