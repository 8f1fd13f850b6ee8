"""Moving pods from busy nodes to idle ones. Nodes have 10 CPUs, so a CPU is 10%."""

import pytest

from pumice_scheduler.engine.assembly import assemble
from pumice_scheduler.engine.decisions import Evict
from pumice_scheduler.engine.state import State
from tests.scheduler.test_protections import WEB, budget
from tests.scheduler.test_usage import measure
from tests.scheduler.world import World, configuration, gang, node, partitioned

INTERVAL = 60
PARAMS = {"thresholds": {"cpu": 30, "memory": 30}, "targetThresholds": {"cpu": 70, "memory": 70}}


def rescheduling(actions="enqueue, allocate, backfill, shuffle", **arguments):
    arguments = {"interval": "1m", "strategies": [{"name": "lowNodeUtilization", "params": PARAMS}], **arguments}
    plugin = {"name": "rescheduling", "arguments": arguments}
    return configuration(actions, [["gang", "conformance", "pdb", plugin], ["predicates", "binpack"]])


def crowded(*objects, cold=None, config=None):
    """The objects' pods run on the node `hot`."""
    world = World(node("hot", cpu=10, labels={"is": "hot"}), *objects, config=config or rescheduling()).run(0)
    assert len(world.placed()) == len(world.pods())
    return world.add(node("cold", **{"cpu": 10, **(cold or {})}))


def singles(count, prefix="p", cpu=1, **fields):
    return [each for index in range(count) for each in gang(f"{prefix}{index}", 1, cpu=cpu, **fields)]


def evicted(world, hot=(95, 10), cold=(10, 10)):
    measure(world, hot=hot, cold=cold).run(INTERVAL)
    assert not world.faults
    return [name.replace("-w-0", "") for name in world.evictions]


AMOUNTS = {
    "until the node is below its target": ((95, 10), (10, 10), {}, 3),
    "at the target one more goes": ((90, 10), (10, 10), {}, 3),
    "a node at its target is not high": ((70, 70), (10, 10), {}, 0),
    "a node at its threshold is not low": ((95, 10), (30, 10), {}, 0),
    "a cordoned node is not low": ((95, 10), (10, 10), {"unschedulable": True}, 0),
    "until the room is used up, though it is not met exactly": ((100, 10), (25, 10), {"cpu": 4}, 2),
}


@pytest.mark.parametrize(("hot", "cold", "fields", "count"), AMOUNTS.values(), ids=list(AMOUNTS))
def test_how_many_go(hot, cold, fields, count):
    assert len(evicted(crowded(singles(8), cold=fields), hot, cold)) == count


def test_a_node_without_a_sample_is_not_low():
    assert not measure(crowded(singles(8)), hot=(95, 10)).run(INTERVAL).evictions


def test_the_order_is_by_priority_and_then_by_class_and_each_says_why():
    whole = {"cpu": "1", "memory": "1Gi"}
    guaranteed = singles(1, "a-guaranteed")
    guaranteed[1]["spec"]["containers"][0]["resources"] = {"requests": whole, "limits": whole}
    others = singles(1, "b-burstable"), singles(1, "c-best-effort", cpu=None), singles(1, "d-low", priority=-5)
    world = crowded(guaranteed, *others, singles(1, "a-high", priority=9))
    assert evicted(world) == ["d-low0", "c-best-effort0", "b-burstable0", "a-guaranteed0"]
    assert {each.detail for each in world.decisions if isinstance(each, Evict)} == {
        "the plugin rescheduling found node hot to use 95% of its CPU and 10% of its memory, "
        "and the targets are 70% and 70%"
    }


def test_the_next_pods_go_in_the_place_of_those_that_may_not():
    critical = singles(1, "b", priorityClassName="system-node-critical")
    world = crowded(critical, gang("c", 2, cpu=1), singles(2, "d", labels=WEB), singles(4, "e"))
    assert evicted(world.add(budget(allowed=1, healthy=2))) == ["d0", "e0", "e1"]


@pytest.mark.parametrize(("arguments", "gone"), [({}, ["a0", "p0", "p1"]), ({"nodeFit": True}, ["p0"])])
def test_on_request_only_those_go_that_a_low_node_would_take(arguments, gone):
    world = crowded(singles(1, "a", nodeSelector={"is": "hot"}), singles(7), config=rescheduling(**arguments))
    assert evicted(world.add(gang("x", 1, cpu=9, nodeName="cold"))) == gone


def test_a_gang_gives_only_its_surplus_unless_it_may_be_broken():
    assert len(evicted(crowded(gang("g", 8, 6, cpu=1)))) == 2
    assert not evicted(crowded(partitioned("g", 2, 2, 2, 1, cpu=1)))
    assert len(evicted(crowded(gang("g", 8, cpu=1), config=rescheduling(breakGangs=True)))) == 3


def test_a_replacement_lands_on_a_low_node_though_packing_prefers_the_old_one():
    world = crowded(gang("web", 8, 1, cpu=1))
    evicted(world)
    gone = list(world.evictions)
    world.remove("Pod", *gone).add(gang("web", 3, 1, cpu=1)[1:]).run()
    assert [world.placed()[name] for name in gone] == ["cold"] * 3


def test_rounds_are_an_interval_apart_whatever_is_reloaded():
    world = measure(crowded(singles(8)), hot=(75, 10), cold=(10, 10)).run(INTERVAL - 1)
    world.engine.configure(rescheduling())
    assert not world.run(0.5).evictions
    assert len(world.run(1).evictions) == 1
    assert len(measure(world, hot=(75, 10)).run(INTERVAL - 1).evictions) == 1
    assert len(world.run(1).evictions) == 2


def test_a_relieved_node_is_left_alone_until_its_average_has_caught_up():
    world = crowded(singles(8))
    assert len(evicted(world)) == 3
    assert len(world.run(INTERVAL).evictions) == 3
    for percent in range(93, 79, -2):
        assert len(evicted(world, hot=(percent, 10))) == 3
    assert len(evicted(world, hot=(75, 10))) == 4


def test_without_shuffle_nothing_goes_and_without_samples_nothing_runs():
    world = crowded(singles(8), config=rescheduling("enqueue, allocate"))
    assert not evicted(world)
    assert world.run(1000).engine.next_deadline() is None


def test_what_has_no_effect_is_named():
    params = {"thresholds": {"pods": 20}}
    strategies = [{"name": "offlineOnly", "params": {}}, {"name": "lowNodeUtilization", "params": params}]
    remarks = assemble(rescheduling(metricsPeriod="5m", strategies=strategies), State()).remarks
    assert [remark.split()[2] for remark in remarks if "has no effect" in remark] == [
        *("metricsPeriod", "strategies[0].params", "strategies[0].name", "strategies[1].params.thresholds.pods")
    ]
