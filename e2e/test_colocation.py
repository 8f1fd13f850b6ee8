"""The colocation controller on a real API server. The tests play the agent's part, which is one condition."""

import asyncio
import time
from functools import partial
from pathlib import Path

import orjson
import pytest
import yaml

from e2e.support import eventually, node, pod, stays
from pumice.api import keys
from pumice.api.colocation import AGENT_CONDITION, CONFIG, CONFIG_NAME
from pumice.api.colocation_config_map import CONFIG_MAP_KEY, CONFIG_MAP_NAME
from pumice.api.crd import custom_resource_definitions
from pumice.api.kinds import COLOCATION_CONFIGURATION, CONFIG_MAP, CUSTOM_RESOURCE_DEFINITION, NODE, POD
from pumice.api.objects import Key, format_time
from pumice.kube.client import PatchType
from pumice.kube.errors import Invalid, NotFound
from pumice_controllers.colocation.views import SILENCE_SECONDS
from pumice_sandbox.builders import manifest

EXAMPLES = Path(__file__).parents[1] / "examples" / "colocation"
TUTORIAL = Path(__file__).parents[2] / "shared/upstream/tutorial-forms/colocation.yaml"
TUTORIAL_SPEC = {
    "cpuBurstConfig": {"enable": True},
    "overSubscriptionConfig": {"enable": True, "overSubscriptionTypes": "cpu,memory"},
    "evictingConfig": {"evictingCPUHighWatermark": 80, "evictingMemoryHighWatermark": 60},
}
ALONE = "--controllers=colocation-config-controller"


def configuration(name, namespace="default", **spec):
    return manifest(COLOCATION_CONFIGURATION, name, namespace=namespace, spec=spec)


async def summary(cluster, name, namespace="default"):
    status = await cluster.status(COLOCATION_CONFIGURATION, name, namespace)
    (condition,) = status.get("conditions") or [{}]
    return condition.get("status"), condition.get("reason"), status.get("nodes"), status.get("pods")


async def marks(cluster, name):
    annotations = (await cluster.get(POD, name))["metadata"].get("annotations", {})
    return annotations.get(CONFIG_NAME), annotations.get(CONFIG)


async def passing_caches(cluster):
    _, report = await cluster.controllers.readyz()
    return sorted(report["caches"].keys() & {"pods (colocation)", "configmaps (agent)"})


async def report_agent(cluster, name, ago=0):
    condition = {"type": AGENT_CONDITION, "status": "True", "lastHeartbeatTime": format_time(time.time() - ago)}
    body = {"status": {"conditions": [condition]}}
    await cluster.client.patch(NODE, Key("", name), body, subresource="status", patch_type=PatchType.STRATEGIC)


async def test_the_tutorials_form_says_where_it_is_in_force(cluster):
    await cluster.controllers.start(ALONE)
    assert await passing_caches(cluster) == []
    text = TUTORIAL.read_text() if TUTORIAL.exists() else yaml.dump(configuration("colocation", **TUTORIAL_SPEC))
    applied = await cluster.kubectl("apply", "--validate=strict", "-f", "-", input=text)
    assert applied.returncode == 0, applied.stderr
    assert (await cluster.get(COLOCATION_CONFIGURATION, "colocation"))["spec"] == TUTORIAL_SPEC
    with pytest.raises(Invalid, match="overSubscriptionTypes"):
        await cluster.create(configuration("bad", overSubscriptionConfig={"overSubscriptionTypes": "cpu, gpu"}))
    state = partial(summary, cluster, "colocation")
    await eventually(state, equals=("False", "NoLabelledNode", 0, 0))
    assert await passing_caches(cluster) == ["configmaps (agent)"]

    await cluster.create(node("plain"), *(node(name, labels={keys.OVERSUBSCRIPTION: "true"}) for name in "ab"))
    await eventually(state, equals=("False", "NoAgent", 0, 0))
    await report_agent(cluster, "a")
    await report_agent(cluster, "b", ago=SILENCE_SECONDS - 3)  # and then it is killed
    await asyncio.sleep(3)
    await eventually(state, equals=("True", "Applied", 1, 0))
    await report_agent(cluster, "b")
    await eventually(state, equals=("True", "Applied", 2, 0))
    assert await cluster.controllers.metric("pumice_colocation_nodes", configuration="default/colocation") == 2
    table = await cluster.kubectl("get", "colocationconfigurations", "--no-headers")
    assert table.stdout.split()[:5] == ["colocation", "True", "2", "0", "Applied"]

    entry = {"selector": {"matchLabels": {"kubernetes.io/hostname": "b"}}, **TUTORIAL_SPEC}
    data = {CONFIG_MAP_KEY: orjson.dumps({"globalConfig": {}, "nodesConfig": [entry]}).decode()}
    await cluster.create(manifest(CONFIG_MAP, CONFIG_MAP_NAME, namespace="volcano-system", data=data))
    await eventually(state, equals=("True", "Applied", 1, 0))
    await cluster.patch(CONFIG_MAP, CONFIG_MAP_NAME, {"data": {CONFIG_MAP_KEY: "{"}}, "volcano-system")
    await eventually(state, equals=("Unknown", "Unreadable", 0, 0))
    await cluster.delete(CONFIG_MAP, CONFIG_MAP_NAME, "volcano-system")

    await cluster.create(configuration("later", "volcano-system", **TUTORIAL_SPEC))
    await eventually(state, equals=("False", "Overridden", 0, 0))
    await eventually(partial(summary, cluster, "later", "volcano-system"), equals=("True", "Applied", 2, 0))


async def test_pods_are_annotated_and_reset_also_across_an_outage(cluster):
    await cluster.create(node("a", labels={keys.COLOCATION: "true"}))
    await report_agent(cluster, "a")
    await cluster.create(pod("web", labels={"app": "web"}, schedulerName="default-scheduler", nodeName="a"), pod("db"))
    await cluster.controllers.start(ALONE)
    await cluster.create(yaml.safe_load((EXAMPLES / "memory-qos.yaml").read_text()))
    shielded = "web-memory", '{"memoryQos":{"highRatio":90,"lowRatio":50}}'
    await eventually(partial(marks, cluster, "web"), equals=shielded)
    await eventually(partial(summary, cluster, "web-memory"), equals=("True", "Applied", 1, 1))
    assert await marks(cluster, "db") == (None, None)

    for label, want in (("web", shielded), ("db", (None, "{}"))):
        await cluster.patch(POD, "db", {"metadata": {"labels": {"app": label}}})
        await eventually(partial(marks, cluster, "db"), equals=want)
    await cluster.create(configuration("wider", selector={}, memoryQos={"minRatio": 10}))
    await eventually(partial(marks, cluster, "web"), equals=("wider", '{"memoryQos":{"highRatio":100,"minRatio":10}}'))
    await eventually(partial(summary, cluster, "web-memory"), equals=("True", "PartlyApplied", 1, 0))
    await cluster.delete(COLOCATION_CONFIGURATION, "wider")
    await eventually(partial(marks, cluster, "web"), equals=shielded)

    cluster.controllers.kill()
    await cluster.delete(COLOCATION_CONFIGURATION, "web-memory")
    await cluster.controllers.start(ALONE)
    await eventually(partial(marks, cluster, "web"), equals=(None, "{}"))
    await eventually(partial(passing_caches, cluster), equals=[])
    assert await cluster.controllers.metric("pumice_colocation_pod_updates_total", result="reset") >= 1


async def test_on_a_crd_without_our_fields_the_status_is_written_once(fresh_cluster):
    cluster, name = fresh_cluster, COLOCATION_CONFIGURATION.resource
    crd = next(each for each in custom_resource_definitions() if each["metadata"]["name"] == name)
    fields = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]
    for part, kept in (("spec", ("selector", "memoryQos")), ("status", ("conditions",))):
        fields[part]["properties"] = {field: fields[part]["properties"][field] for field in kept}
    await cluster.delete(CUSTOM_RESOURCE_DEFINITION, name)
    await cluster.controllers.start()

    async def installed():
        return name in await cluster.names(CUSTOM_RESOURCE_DEFINITION)

    async def accepted():
        try:
            return await cluster.client.create(COLOCATION_CONFIGURATION, configuration("pruned", **TUTORIAL_SPEC))
        except NotFound:
            return None

    await eventually(installed, equals=False)
    await cluster.create(crd, pod("p"))
    await eventually(accepted)
    await cluster.create(configuration("all", selector={}, memoryQos={"highRatio": 80}))
    await eventually(partial(summary, cluster, "all"), equals=("True", "Applied", None, None))
    assert await summary(cluster, "pruned") == ("False", "Empty", None, None)

    async def version():
        return (await cluster.get(COLOCATION_CONFIGURATION, "all"))["metadata"]["resourceVersion"]

    await stays(version, equals=await version())
