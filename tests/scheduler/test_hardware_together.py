"""Shards, NUMA and task topology, each beside the rest of the scheduler."""

import pytest

from tests.scheduler.eviction.arena import Arena
from tests.scheduler.eviction.arena import job as ranked
from tests.scheduler.network.switches import SOFT, cluster, hard, racks_of
from tests.scheduler.numa import pinned, report
from tests.scheduler.test_shards import shard, sharding
from tests.scheduler.test_task_topology import company, job
from tests.scheduler.world import World, configuration, gang, nodes

TIERS = [["priority", "gang"], ["predicates", "nodeorder", "numa-aware", "task-topology", "network-topology-aware"]]
LARGE_RACK = [f"r1-n{index}" for index in range(3)]
topologies = pytest.mark.parametrize("topology", [hard(1), SOFT], ids=["hard", "soft"])


def world(*objects, actions=None):
    weight = {"task-topology": {"task-topology.weight": 10}}
    return World(*objects, config=configuration(actions, TIERS, weight))


@topologies
@pytest.mark.parametrize("is_hard", [True, False], ids=["hard shard", "soft shard"])
def test_the_shard_counts_for_more_than_the_tightest_rack(topology, is_hard):
    trainer = gang("j", 2, gpu=8, group={"networkTopology": topology})
    placed = world(cluster([2, 3]), shard("a", LARGE_RACK), trainer).tell(sharding(hard=is_hard)).run()
    assert racks_of(placed) == {"r1": 2}


@topologies
def test_a_rack_whose_numa_nodes_are_too_full_is_passed_over(topology):
    reports = [report("r0-n0"), report("r0-n1", free="2-5"), *map(report, LARGE_RACK)]
    trainer = pinned("j", 4, size=4, gpu=4, group={"networkTopology": topology})
    assert racks_of(world(cluster([2, 3]), reports, trainer).run()) == {"r1": 4}


@topologies
@pytest.mark.parametrize(
    ("near", "far", "want"), [("ps,w", "ps", ["ps w", "ps w"]), ("ps;w", "ps,w", ["ps ps", "w w"])]
)
def test_roles_are_arranged_within_the_rack(topology, near, far, want):
    group, *pods = job({"ps": 2, "w": 2}, near, far, gpu=4)
    group["spec"]["networkTopology"] = topology
    placed = world(cluster([2, 2]), group, *pods).run()
    assert (company(placed), len(racks_of(placed))) == (want, 1)


def test_a_pod_without_requests_keeps_to_the_shard():
    placed = World(nodes(3), shard("a", ["n1"]), gang("j", 3, cpu=0)).tell(sharding()).run()
    assert list(placed.placed().values()) == ["n1"] * 3


@pytest.mark.parametrize("action", ["preempt", "gangpreempt"])
def test_nobody_is_evicted_outside_the_shard(action):
    victims = [ranked(f"low{index}", 1, on=[f"n{index}"], cpu=8) for index in range(3)]
    objects = nodes(3), shard("a", ["n1"]), *victims, ranked("j", 1, "high", cpu=8)
    arena = Arena(*objects, actions=f"enqueue, allocate, {action}").tell(sharding()).play()
    assert (arena.evictions, arena.placed("j-")) == (["low1-w-0"], {"j-w-0": "n1"})
