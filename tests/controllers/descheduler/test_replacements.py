"""A pod stays unless its own scheduler, as it is set up, would place the replacement."""

import pytest
import yaml

from pumice.api import keys
from pumice.api.objects import Key
from pumice_controllers.descheduler.schedulers import shard_nodes
from pumice_scheduler.engine.configuration import parse_configuration
from pumice_scheduler.engine.facts.shards import Sharding
from pumice_scheduler.shell.caches import Scope
from pumice_scheduler.shell.profile import Profile, annotation_name, encode
from tests.controllers.descheduler.world import World, moved, spared


@pytest.fixture
def world():
    """By load, `plain` is the best target, then `a`, then `b`."""
    world = World()
    world.node("hot", 95)
    world.node("plain", 5)
    world.node("a", 10, labels={keys.NODE_GROUP: "a"})
    world.node("b", 15, labels={keys.NODE_GROUP: "b"})
    world.gang("g", 1, ["hot"], 2, cpu=2)
    return world


def run_scheduler(world, *plugins, name="volcano", node_labels=(), sharding=None):
    """With the scheduler's own code, so that a change of the format shows here."""
    text = yaml.safe_dump({"actions": "allocate", "tiers": [{"plugins": [{"name": "gang"}, *plugins]}]})
    profile = Profile(scope=Scope((name,), "default", node_labels), sharding=sharding)
    shown = encode(profile, parse_configuration(text.encode()))
    world.queue("root", annotations={annotation_name(profile.scope): shown})


def target(world):
    return moved(world.balance()).get("g-0")


def affinity(wanted=(), shunned=()):
    rule = "requiredDuringSchedulingIgnoredDuringExecution"
    return {"affinity": {"nodeGroupAffinity": {rule: wanted}, "nodeGroupAntiAffinity": {rule: shunned}}}


NODE_GROUPS = {
    "the queue's group": ({}, affinity(["b"]), {}, "b"),
    "less those that it shuns": ({}, affinity(["a", "b"], ["a"]), {}, "b"),
    "a group without cold nodes": ({}, affinity(["c"]), {}, None),
    "no affinity": ({}, {}, {}, None),
    "no affinity, not strict": ({"arguments": {"strict": False}}, {}, {}, "plain"),
    "not strict, as text": ({"arguments": {"strict": "false"}}, affinity(), {}, "plain"),
    "the parent's": ({"enableHierarchy": True}, {}, affinity(["b"]), "b"),
    "the parent's, not inherited": ({}, {}, affinity(["b"]), None),
    "the filter switched off": ({"enablePredicate": False}, affinity(["b"]), {}, "plain"),
}


@pytest.mark.parametrize(("plugin", "own", "parents", "node"), NODE_GROUPS.values(), ids=list(NODE_GROUPS))
def test_node_groups(world, plugin, own, parents, node):
    world.queue("default", parent="parent", **own)
    world.queue("parent", **parents)
    assert target(world) == "plain"
    run_scheduler(world, {"name": "nodegroup", **plugin})
    assert target(world) == node


def test_the_node_selector_of_the_pods_own_scheduler(world):
    for name, node in ("another", "plain"), ("volcano", "b"):
        run_scheduler(world, name=name, node_labels=(("host", "hot"), ("host", "b")))
        assert target(world) == node


def test_a_hard_shard(world):
    run_scheduler(world, sharding=Sharding(Key("", "ours"), False, ("volcano",)))
    assert target(world) == "plain"
    run_scheduler(world, sharding=Sharding(Key("", "ours"), True, ("volcano",)))
    assert target(world) is None
    shard = {"spec": {"nodesDesired": ["a", "b"]}, "status": {"nodesInUse": ["plain", "b"]}}
    world.facts["shards"] = {"ours": shard_nodes(shard)}
    assert target(world) == "b"


def test_a_revocable_node_is_no_target(world):
    world.node("plain", 5, labels={keys.REVOCABLE_ZONE: "night"})
    run_scheduler(world, {"name": "tdm"})
    assert target(world) == "a"


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"configuration": {"tiers": [{"plugins": [1]}]}}'])
def test_a_garbled_profile_leaves_the_root_queue_readable(world, text):
    world.queue("root", annotations={f"{keys.SCHEDULER_PROFILE_PREFIX}volcano": text})
    assert target(world) == "plain"


CAPABILITIES = {
    "at its capability": ({"cpu": 2}, {}, True),
    "over it": ({"cpu": 1}, {}, False),
    "over its parent's, with a sibling": ({}, {"cpu": 2}, False),
    "a cpu of 0 is no limit": ({"cpu": 0}, {}, True),
    "pods are never limited": ({}, {"pods": 1}, True),
    "over in what the pod does not ask for": ({}, {"nvidia.com/gpu": 0}, True),
}


@pytest.mark.parametrize(("own", "parents", "moves"), CAPABILITIES.values(), ids=list(CAPABILITIES))
def test_a_queue_over_its_capability_would_not_take_the_pod_back(world, own, parents, moves):
    world.queue("default", capability=own, parent="parent")
    world.queue("sibling", parent="parent")
    world.queue("parent", capability=parents, parent="parent")  # even a loop
    world.gang("other", 1, ["b"], spec={"queue": "sibling"}, gpu=1)
    assert spared(world.balance()) == (set() if moves else {"queue_full"})


@pytest.mark.parametrize(
    ("plugin", "share", "moves"), [("proportion", "1.00", True), ("proportion", "1.50", False), ("capacity", "2", True)]
)
def test_proportion_gives_nothing_back_to_a_queue_over_its_share(world, plugin, share, moves):
    run_scheduler(world, {"name": plugin})
    world.queue("default", {"share": share})
    assert spared(world.balance()) == (set() if moves else {"queue_full"})
