"""Where more than resources decides how many pods a node takes."""

import pytest

from tests.scheduler import storage
from tests.scheduler.dra.objects import device_class, resource_slice, template, uses
from tests.scheduler.dra.world import DraWorld
from tests.scheduler.eviction.arena import PREEMPT, Arena, job, tiers
from tests.scheduler.network.switches import SOFT, cluster, hard, racks_of, trainer
from tests.scheduler.nvidia.rig import asking, card, vgpu_node, want
from tests.scheduler.world import configuration, gang

CARDS = {"name": "deviceshare", "arguments": {"deviceshare.VGPUEnable": True}}


def switches_and_hosts(sizes):
    objects = cluster(sizes)
    hosts = [each["metadata"]["name"] for each in objects if each["kind"] == "Node"]
    return [each for each in objects if each["kind"] != "Node"], hosts


def with_cards(sizes, size, minimum, topology):
    """Every node has two cards, and every pod needs most of one."""
    switches, hosts = switches_and_hosts(sizes)
    nodes = [vgpu_node(host, card(f"{host}-a"), card(f"{host}-b")) for host in hosts]
    pods = asking("j", want(1, 600), size=size, minimum=minimum, group={"networkTopology": topology})
    return Arena(
        switches, nodes, pods, config=configuration(tiers=tiers("proportion", CARDS, "network-topology-aware"))
    )


def with_claims(sizes, size, minimum, topology):
    slices = [resource_slice(host, 2) for host in switches_and_hosts(sizes)[1]]
    pods = gang("j", size, minimum, group={"networkTopology": topology}, **uses("one"))
    return DraWorld(cluster(sizes), device_class(), template("one"), slices, pods)


DEVICES = {
    "the tightest rack that has the devices": ([1, 4, 2, 3], 4, 4, hard(1), {"r2": 4}),
    "the fewest switches": ([1, 1, 1, 3, 2], 10, 10, SOFT, {"r3": 6, "r4": 4}),
    "room to grow": ([1, 2, 3], 6, 1, hard(1), {"r2": 6}),
    "no rack has them": ([1, 2], 5, 5, hard(1), {}),
}


@pytest.mark.parametrize(("sizes", "size", "minimum", "topology", "racks"), DEVICES.values(), ids=list(DEVICES))
@pytest.mark.parametrize("build", [with_cards, with_claims])
def test_room_is_counted_in_devices(build, sizes, size, minimum, topology, racks):
    world = build(sizes, size, minimum, topology).run()
    assert (racks_of(world), world.faults) == (racks, [])


def test_cards_are_freed_in_one_rack():
    switches, hosts = switches_and_hosts([1, 2, 1])
    nodes = [vgpu_node(host, card(host)) for host in hosts]
    config = configuration(PREEMPT, tiers("proportion", CARDS))
    world = Arena(switches, nodes, *(asking(f"t{n}", want(1, 600), owned=False) for n in range(4)), config=config).run()
    world.add(asking("j", want(1, 600), size=2, rank="high", group={"networkTopology": hard(1)})).play()
    assert (racks_of(world), len(world.evictions)) == ({"r1": 2}, 2)


def test_of_many_racks_the_one_is_found_that_a_pod_affinity_allows():
    term = {"labelSelector": {"matchLabels": {"app": "cache"}}, "topologyKey": "host"}
    near = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    cache = job("cache", 1, on=["r45-n0"], labels={"app": "cache"})
    world = Arena(cluster([1] * 70), cache, trainer("j", 2, hard(1), gpu=1, affinity=near)).run()
    assert racks_of(world) == {"r45": 2}


def test_of_many_racks_the_one_is_found_that_reaches_a_volume():
    mount = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    volume = storage.bound("data", storage.MANY, at={"host": "r45-n0"})
    world = Arena(cluster([1] * 70), volume, trainer("j", 2, hard(1), gpu=1, volumes=mount)).run()
    assert racks_of(world) == {"r45": 2}
