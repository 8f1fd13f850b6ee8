"""Jobs whose pods are created one after another, each placed before the next one exists."""

import pytest

from pumice.api import keys
from pumice.api.full_size import FULL_SIZE, format_full_size, parse_full_size
from pumice.api.resources import quota_usage
from tests.scheduler.eviction.arena import Arena
from tests.scheduler.network.switches import SOFT, cluster, hard, racks_of
from tests.scheduler.world import member, pod, pod_group, policy


def workers(count, **fields):
    return [member("j", index, index // 2, gpu=8, **fields) for index in range(count)]


def group_of(pods, topology, **spec):
    roles = {}
    for each in pods:
        role = each["metadata"]["labels"].get(keys.TASK_SPEC, "")
        roles[role] = roles.get(role, (0,))[0] + 1, quota_usage(each["spec"])
    return pod_group("j", 1, networkTopology=topology, annotations={FULL_SIZE: format_full_size(roles)}, **spec)


MASTER = member("j", 0, 0, "master")
PARTITIONS = {"subGroupPolicy": [policy(2, 1) | {"networkTopology": hard(1)}]}
CASES = {
    "the tightest rack for all": ([[1, 2, 6, 4]], workers(4), hard(1), {}, {"r3": 4}),
    "the roomiest if none takes all": ([[1, 3, 2]], workers(5), hard(1), {}, {"r1": 3}),
    "soft, the fewest switches for all": ([[1, 1, 3, 1, 2]], workers(5), SOFT, {}, {"r2": 3, "r4": 2}),
    "a master before its workers": ([[1, 3, 2]], [MASTER, *workers(2)], hard(1), {}, {"r2": 3}),
    "pods without a role": (
        [[1, 3]],
        [pod(f"j-{n}", "j", gpu=8, labels={"a": "b"}) for n in range(2)],
        hard(1),
        {},
        {"r1": 2},
    ),
    "whole partitions": ([[3, 1], [3, 2]], workers(4), hard(2), PARTITIONS, {"r2": 2, "r3": 2}),
    "pods that fit nowhere do not count": (
        [[3, 2]],
        [*workers(2), member("j", 0, 0, "x", gpu=9)],
        hard(1),
        {},
        {"r1": 2},
    ),
}


@pytest.mark.parametrize(("spines", "pods", "topology", "spec", "want"), CASES.values(), ids=list(CASES))
def test_the_first_pods_leave_room_for_the_rest(spines, pods, topology, spec, want):
    world = Arena(cluster(*spines), group_of(pods, topology, **spec))
    for each in pods:
        world.add(each).run(0)
    assert (racks_of(world), world.faults) == (want, [])


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[1]",
        '{"w":1}',
        '{"w":{}}',
        '{"w":{"pods":-1}}',
        '{"w":{"pods":1e30}}',
        '{"w":{"pods":2,"requests":{"cpu":"x"}}}',
    ],
)
def test_a_size_that_cannot_be_read_counts_as_none(text):
    assert parse_full_size(text) == ()


def test_a_huge_size_holds_nothing_up():
    size = {FULL_SIZE: '{"w":{"pods":2000000000},"x":{"pods":2000000000,"requests":{"cpu":"1E"}}}'}
    world = Arena(cluster([1, 2]), pod_group("j", 1, networkTopology=hard(1), annotations=size), workers(1)).run()
    assert (racks_of(world), world.faults) == ({"r1": 1}, [])


@pytest.mark.parametrize("topology", [SOFT, hard(2)], ids=["soft", "hard"])
def test_a_replacement_returns_to_its_rack_though_more_pods_are_to_come(topology):
    first, second, *_ = pods = workers(4)
    first["spec"]["nodeName"] = "r1-n0"
    assert racks_of(Arena(cluster([2, 2]), group_of(pods, topology), first, second).run()) == {"r1": 2}
