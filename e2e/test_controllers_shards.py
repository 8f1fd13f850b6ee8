"""The sharding controller on a real API server."""

from pathlib import Path

import yaml

from e2e.support import eventually, manifest, node, pod
from pumice.api.kinds import CONFIG_MAP, NODE_SHARD

EXAMPLE = Path(__file__).parents[1] / "examples/hardware/sharding.yaml"
SYSTEM, CONFIGURATION = "volcano-system", "volcano-sharding-configmap"


async def test_shards_follow_the_flags_then_the_config_map_and_the_load(cluster):
    async def shards():
        return {
            each["metadata"]["name"]: sorted(each["spec"]["nodesDesired"]) for each in await cluster.list(NODE_SHARD)
        }

    await cluster.add_nodes(2, cpu=10)
    await cluster.create(
        node("warm", cpu=10, labels={"node.volcano.sh/warmup": "true"}),
        manifest(NODE_SHARD, "stray", spec={"nodesDesired": ["n0"]}),
    )
    await cluster.controllers.start("--controllers=sharding-controller")
    await eventually(shards, equals={"volcano": ["n0", "n1", "warm"], "agent-scheduler": []})

    await cluster.create(pod("busy", cpu=8, nodeName="n1", schedulerName="another"))
    await eventually(shards, equals={"volcano": ["n0", "warm"], "agent-scheduler": ["n1"]})
    await cluster.exit_pod("busy")
    await eventually(shards, equals={"volcano": ["n0", "n1", "warm"], "agent-scheduler": []})

    await cluster.create(yaml.safe_load(EXAMPLE.read_bytes()))
    await eventually(shards, equals={"interactive": ["n0", "warm"], "volcano": ["n1"]})
    assert await cluster.controllers.metric("pumice_shard_nodes", shard="interactive") == 2

    await cluster.patch(CONFIG_MAP, CONFIGURATION, {"data": {"sharding.yaml": "schedulerConfigs: []"}}, SYSTEM)
    [event] = await eventually(lambda: cluster.events(CONFIGURATION, SYSTEM))
    status, report = await cluster.controllers.readyz()
    assert event["message"].endswith("the previous settings stay in force")
    assert status == 200
    assert event["message"] in report["faults"][0]["message"]

    await cluster.delete(CONFIG_MAP, CONFIGURATION, SYSTEM)
    await cluster.delete(NODE_SHARD, "interactive")
    await cluster.add_nodes(1, prefix="z")
    await eventually(shards, equals={"interactive": ["n0", "warm"], "volcano": ["n1", "z0"]})
