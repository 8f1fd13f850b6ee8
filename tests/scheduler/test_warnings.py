"""The warning for a job that asks for what the configuration does not do."""

import pytest

from pumice.api import keys
from pumice_scheduler.engine.wishes import Unhonoured
from pumice_scheduler.plugins.task_topology.relations import AFFINITY
from tests.scheduler.world import World, configuration, gang, nodes, pod_group

BASICS = ("priority", "gang", "predicates", "nodeorder")
PREFIX = "The scheduler cannot do all that the job asks: "
NUMA = {keys.NUMA_TOPOLOGY_POLICY: "restricted"}
ROLE = {keys.TASK_SPEC: "w"}
PREFERENCE = {"weight": 1, "preference": {"matchExpressions": [{"key": "a", "operator": "Exists"}]}}


def warnings(cluster):
    return [each.message.removeprefix(PREFIX) for each in cluster.decisions if isinstance(each, Unhonoured)]


def world(*objects, plugins=BASICS):
    return World(nodes(2), *objects, config=configuration(tiers=[list(plugins)]))


def annotated(name, text):
    return {"group": {"annotations": {name: text}}}


ASKS = {
    "task-topology": {**annotated(AFFINITY, "w"), "labels": ROLE},
    "numa-aware": {"annotations": NUMA},
    "network-topology-aware": {"group": {"networkTopology": {"mode": "soft", "highestTierAllowed": 1}}},
    "sla": annotated(keys.SLA_WAITING_TIME, "1h"),
    "tdm": annotated(keys.REVOCABLE_ZONE, "*"),
    "cdp": {"labels": {keys.COOLDOWN_TIME: "1m"}},
    "resource-strategy-fit": {"annotations": {keys.SCORING_TYPE: "MostAllocated"}},
    "priority": {"group": {"priorityClassName": "high"}},
    "gang": {},
    "predicates": {"nodeSelector": {"a": "b"}},
    "nodeorder": {"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [PREFERENCE]}}},
}


@pytest.mark.parametrize(("plugin", "fields"), ASKS.items(), ids=list(ASKS))
def test_a_job_is_warned_once_unless_the_plugin_is_listed(plugin, fields):
    others = [name for name in BASICS if name != plugin]
    cluster = world(gang("j", 2, **fields), plugins=others).run()
    assert cluster.running() == {"j": 2}
    (warning,) = warnings(cluster.finish("j-w-0").run())
    assert warning.endswith(f"needs the plugin {plugin}")
    assert warnings(world(gang("j", 2, **fields), plugins=[*others, plugin]).run()) == []


def test_a_shared_card_is_warned_of_and_waits():
    group, member = gang("j", 1)
    member["spec"]["containers"][0]["resources"] = {"limits": {"volcano.sh/vgpu-number": "1"}}
    cluster = world(group, member).run()
    assert (warnings(cluster), cluster.running()) == (["a vGPU needs deviceshare.VGPUEnable"], {})


def test_a_switch_that_is_off_is_named():
    cluster = world(gang("j", 1, annotations=NUMA), plugins=[{"name": "numa-aware", "enablePredicate": False}])
    assert warnings(cluster.run()) == ["a NUMA policy needs the plugin numa-aware with enablePredicate on"]


def test_one_warning_covers_a_group_and_the_pods_that_its_owner_adds():
    group, member = gang("j", 1, annotations=NUMA, **annotated(AFFINITY, "w"))
    group["metadata"]["ownerReferences"] = [{"apiVersion": "v1", "kind": "Job", "name": "j", "uid": "u"}]
    cluster = world(group).run().add(member).run()
    cluster.engine.configure(configuration())
    want = "task topology needs the plugin task-topology; a NUMA policy needs the plugin numa-aware"
    assert warnings(cluster.run()) == [want]


def test_a_group_without_pods_is_warned_and_so_is_its_namesake():
    group = pod_group("j", 1, annotations={AFFINITY: "w"})
    assert len(warnings(world(group).run().remove("PodGroup", "j").add(group).run())) == 2


@pytest.mark.parametrize(("text", "why"), [("w,x", "it has no pod of the role 'x'"), ("w,w", "repeats the role 'w'")])
def test_a_faulty_task_topology_is_told(text, why):
    cluster = world(gang("j", 1, labels=ROLE, **annotated(AFFINITY, text)), plugins=["task-topology"]).run()
    (warning,) = warnings(cluster)
    assert warning.startswith("task topology is off for the job: ")
    assert warning.endswith(why)


def test_an_ordinary_job_hears_nothing():
    assert warnings(World(nodes(1), gang("j", 2, annotations={keys.NUMA_TOPOLOGY_POLICY: "none"})).run()) == []
