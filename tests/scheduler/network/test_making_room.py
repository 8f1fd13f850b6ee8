"""Eviction and reservation work towards one domain."""

import pytest

from tests.scheduler.eviction.arena import PREEMPT, RECLAIM, Arena, job, tiers
from tests.scheduler.network.switches import (
    SOFT,
    busy,
    cluster,
    hard,
    hyper_node,
    in_partitions,
    racks_by_partition,
    racks_of,
    trainer,
)
from tests.scheduler.timed_world import AFTER, TimedWorld, gpus
from tests.scheduler.world import configuration, pod, queue


def tenants(*hosts, rank="low", **fields):
    """A job of one pod on each node, named after it."""
    return [each for host in hosts for each in job(host, 1, rank, on=[host], gpu=8, **fields)]


def hosts(*sizes):
    return [f"r{rack}-n{index}" for rack, size in enumerate(sizes) for index in range(size)]


EVICTIONS = {
    "where the fewest must go": (tenants("r0-n0", "r0-n1", "r1-n0"), hard(1), {"r1-n0"}),
    "the lowest priority": (tenants("r0-n0") + tenants("r1-n0", rank="lowest"), hard(1), {"r1-n0"}),
    "one gang rather than two": (tenants("r0-n0", "r0-n1") + job("g", 2, on=["r1-n0", "r1-n1"], gpu=8), hard(1), {"g"}),
    "not where a pod must stay": (
        tenants("r1-n0", "r1-n1") + tenants("r0-n0", rank="top"),
        hard(1),
        {"r1-n0", "r1-n1"},
    ),
    "nobody, if no domain can be cleared": (tenants("r0-n0", "r1-n0") + busy("r0-n1", "r1-n1"), hard(1), set()),
    "soft, nobody for closeness alone": (tenants("r0-n0", "r1-n0"), SOFT, set()),
    "soft, one rack if that costs no more": (
        tenants("r0-n0", "r1-n0", "r1-n1") + busy("r0-n1"),
        SOFT,
        {"r1-n0", "r1-n1"},
    ),
}


@pytest.mark.parametrize(("others", "topology", "want"), EVICTIONS.values(), ids=list(EVICTIONS))
@pytest.mark.parametrize("actions", [PREEMPT, "enqueue, allocate, gangpreempt"])
def test_who_is_preempted(others, topology, want, actions):
    world = Arena(cluster([2, 2]), others, trainer("j", 2, topology), actions=actions).play()
    assert (set(world.losses()), world.faults) == (want, [])
    assert not want or len(racks_of(world)) == 1


@pytest.mark.parametrize("actions", [RECLAIM, "enqueue, allocate, gangreclaim"])
def test_reclaim_clears_one_rack(actions):
    others = tenants(*hosts(2, 2), queue="other")
    world = Arena(cluster([2, 2]), queue("other", reclaimable=True), others, trainer("j", 2, hard(1)), actions=actions)
    assert (len(racks_of(world.play())), len(world.evictions)) == (1, 2)


def test_each_partition_gets_a_rack_within_one_spine_even_across_a_restart():
    others = tenants(*hosts(3, 1, 2, 2)[1:])
    world = Arena(cluster([3, 1], [2, 2]), others, in_partitions("j", 2, 2, hard(1), hard(2))).run()
    assert sorted(racks_by_partition(world.restart().play(), 2)) == ["r2", "r3"]
    assert len(world.evictions) == 4


def test_a_small_subgroup_does_not_take_the_room_that_is_cleared_for_a_large_pod():
    halves = [job(name, 1, on=["r0-n0"], gpu=4) for name in "ab"]
    group, small = in_partitions("j", 1, 1, hard(1), hard(2), gpu=2)
    group["spec"]["minMember"] = 2
    world = Arena(cluster([2]), *halves, tenants("r0-n1"), group, small, pod("j-large", "j", gpu=8)).play()
    assert (len(world.placed("j")), len(world.evictions)) == (2, 2)


def test_a_broken_gang_evicts_only_in_its_own_rack():
    others = tenants("r0-n1") + tenants("r1-n0", rank="lowest")
    world = Arena(cluster([2, 2]), others, trainer("j", 2, hard(1), on=["r0-n0"])).play()
    assert (racks_of(world), world.losses()) == ({"r0": 2}, {"r0-n1": 1})


def test_held_room_is_given_up_when_its_rack_is_split():
    world = Arena(cluster([2]), tenants(*hosts(2), owned=False), trainer("j", 2, hard(1))).run()
    assert len(world.nominations()) == 2
    world.add(hyper_node("r0", 1, ["r0-n0"]), hyper_node("r1", 1, ["r0-n1"])).play()
    assert (world.placed("j"), world.nominations()) == ({}, {})


@pytest.mark.parametrize(("most", "want"), [(8, 2), (1, 3)])
def test_only_so_many_domains_are_compared(most, want):
    # Both racks look alike until the victims are worked out: the gang in r0 has a third pod, which goes with it.
    others = job("a", 3, on=["r0-n0", "r0-n1", "r2-n0"], gpu=8) + job("b", 2, on=["r1-n0", "r1-n1"], gpu=8)
    plugin = {"name": "network-topology-aware", "arguments": {"hypernode.gradient.evict.max-hypernodes": most}}
    config = configuration(PREEMPT, tiers("proportion", plugin))
    assert len(Arena(cluster([2, 2, 1]), others, trainer("j", 2, hard(1)), config=config).run().evictions) == want


def running(host, estimate=None):
    group, member = gpus(host, 1, gpu=8, estimate=estimate, nodeName=host, restartPolicy="Never")
    return [group, {**member, "status": {"phase": "Running"}}]


def test_the_rack_that_is_free_soonest_is_drained_and_the_other_stays_in_use():
    world = TimedWorld(cluster([2, 2]), running("r0-n0", 500), running("r1-n0", 200), trainer("j", 2, hard(1)))
    world.run(AFTER + 1).add(gpus("k", 1, gpu=8), gpus("l", 1, gpu=8)).run()
    assert (world.holder(), racks_of(world, "k"), racks_of(world, "l")) == ("j", {"r0": 1}, {})
    assert racks_of(world.end("r1-n0").run()) == {"r1": 2}


def test_a_rack_is_drained_for_each_partition():
    busy_hosts = ["r0-n0", "r1-n0", "r2-n0"]
    world = TimedWorld(cluster([2], [2, 2]), *map(running, busy_hosts), in_partitions("j", 2, 2, hard(1), hard(2)))
    world.run(AFTER + 1).add(gpus("k", 3, gpu=8, minimum=1)).run()
    assert racks_of(world, "k") == {"r0": 1}
    assert sorted(racks_by_partition(world.end("r1-n0", "r2-n0").run(), 2)) == ["r1", "r2"]


@pytest.mark.parametrize(
    ("topology", "want"), [(hard(1), "its pods would not fit"), (hard("row"), "no domain is known")]
)
def test_nothing_is_drained_for_a_job_that_fits_no_domain(topology, want):
    world = TimedWorld(cluster([2, 2]), running("r0-n0"), trainer("j", 3, topology)).run(AFTER + 5)
    assert world.holder() is None
    assert f"Nothing is reserved for it: {want}" in world.groups["j"].why_not
