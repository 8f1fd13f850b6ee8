import pytest
from hypothesis import given
from hypothesis import strategies as st

from pumice_scheduler.engine.inputs import Priorities
from pumice_scheduler.plugins.fair_shares import Claim, divide
from tests.scheduler.world import GPU, World, configuration, gang, node, nodes, pod, pod_group, queue


def closed(name):
    return queue(name) | {"status": {"state": "Closed"}}


def wants(name, cpu, queue="default", minimum=1, **spec):
    return pod_group(name, minimum, queue, minResources={"cpu": cpu}, **spec)


SHARES = {
    "by weight": ([queue("a", 1), queue("b", 3)], {"a": 4, "b": 12}),
    "extreme weights": ([queue("a", 1), queue("b", 65535)], {"b": 16}),
    "what a capability leaves goes to the other": (
        [queue("a", 1), queue("b", 3, capability={"cpu": 6})],
        {"a": 10, "b": 6},
    ),
    "a cpu capability of 0 is no limit": ([queue("a", capability={"cpu": 0}), queue("b")], {"a": 8, "b": 8}),
    "an idle queue's guarantee limits each queue, not their sum": (
        [queue("a"), queue("b"), queue("idle", guarantee={"resource": {"cpu": 4}})],
        {"a": 8, "b": 8},
    ),
    "a guarantee is kept from the other queue": (
        [queue("a", 1, guarantee={"resource": {"cpu": 10}}), queue("b", 3)],
        {"a": 10, "b": 6},
    ),
    "a closed queue starts nothing": ([queue("a"), closed("b")], {"a": 8}),
}


@pytest.mark.parametrize(("queues", "want"), SHARES.values(), ids=list(SHARES))
def test_two_queues_that_each_want_all_16_cpus(queues, want):
    assert World(nodes(4, cpu=4), queues, gang("a", 16, 1, "a"), gang("b", 16, 1, "b")).run().running() == want


def test_a_queue_of_higher_priority_is_served_first():
    world = World(nodes(1), queue("a"), queue("b", priority=1), gang("a", 1, 1, "a"), gang("b", 1, 1, "b"))
    assert world.run().binds == [["b-w-0"], ["a-w-0"]]


def test_a_gpu_capability_of_0_is_a_limit():
    assert not World(node("n", gpu=1), queue("q", capability={GPU: 0}), gang("a", 1, 1, "q", gpu=1)).run().placed()


def test_a_share_grows_when_the_other_queue_stops_asking():
    world = World(node("n", cpu=4), queue("b"), gang("a", 4, 1), gang("b", 4, 4, "b")).run()
    assert world.running() == {"a": 2}
    assert world.remove("PodGroup", "b").run().running() == {"a": 4}


DIVISIONS = {
    "requests and capabilities free room for later rounds": (100, [(2, 0, 80), (3, 0, 30), (5, 0, 40)], [30, 30, 40]),
    "thirds add up": (9, [(1, 0, 9), (1, 0, 9), (1, 0, 9)], [3, 3, 3]),
    "guarantees above the cluster are still given": (10, [(1, 8, 10), (1, 8, 10)], [8, 8]),
    "those who want more pay for a guarantee": (16, [(1, 10, 16), (1, 0, 1), (1, 0, 9)], [10, 1, 5]),
    "an overwhelmed queue gets what is left": (8, [(1, 0, 8), (10_000, 0, 6)], [2, 6]),
    "nobody asks": (10, [(1, 0, 0)], [0]),
}


@pytest.mark.parametrize(("total", "claims", "want"), DIVISIONS.values(), ids=list(DIVISIONS))
def test_divide(total, claims, want):
    assert divide(total, [Claim(*claim) for claim in claims]) == want


@given(st.lists(st.tuples(st.integers(1, 65535), st.integers(0, 10**14)), min_size=1, max_size=12), st.integers(0, 3))
def test_when_there_is_enough_for_all_no_rounding_costs_anybody_a_byte(queues, spare):
    claims = [Claim(weight, 0, request) for weight, request in queues]
    assert divide(sum(claim.ceiling for claim in claims) + spare, claims) == [claim.ceiling for claim in claims]


ADMISSIONS = {
    "a group needs no pods to be admitted": ([wants("a", 4)], {"a"}),
    "a queue with no state is Open": ([queue("q"), wants("a", 4, "q")], {"a"}),
    "a closed queue admits no group with minResources": ([closed("q"), wants("a", 4, "q")], set()),
    "without minResources there is no vote": ([closed("q"), pod_group("a", 1, "q")], {"a"}),
    "admitted groups hold their minResources": (
        [queue("q", capability={"cpu": 5}), wants("a", 3, "q"), wants("b", 3, "q"), wants("c", 2, "q")],
        {"a", "c"},
    ),
    "the higher priority is admitted first": ([wants("a", 8), wants("b", 8, priorityClassName="high")], {"b"}),
    "quota-style keys are no resources": (
        [pod_group("a", 1, minResources={"cpu": 1, "limits.cpu": 99, "requests.nvidia.com/gpu": 9, "count/pods": 999})],
        {"a"},
    ),
    "overcommit admits 1.2 times the cluster across queues": (
        [queue("q"), wants("a", 10), wants("b", 2, "q"), wants("c", 1, "q")],
        {"a", "b"},
    ),
    "overcommit counts other schedulers' pods": (
        [pod("f", schedulerName="other", nodeName="n", cpu=9), wants("a", 4), wants("b", 3)],
        {"b"},
    ),
    "a queue that does not exist admits nothing": ([pod_group("a", 1, "nowhere")], set()),
}


def admitted(world):
    return {name for name, report in world.run().groups.items() if report.phase != "Pending"}


@pytest.mark.parametrize(("objects", "want"), ADMISSIONS.values(), ids=list(ADMISSIONS))
def test_admission_on_10_cpus(objects, want):
    assert admitted(World(node("n", cpu=10), *objects)) == want


TOO_BIG = node("n", cpu=10), queue("q", capability={"cpu": 1}), wants("a", 4, "q")
CONFIGURATIONS = {
    "a tier that permits ends the vote": (configuration(tiers=[["overcommit"], ["proportion"]]), {"a"}),
    "a rejection in the same tier wins": (configuration(tiers=[["overcommit", "proportion"]]), set()),
    "a tier that abstains passes it on": (configuration(tiers=[["gang"], ["proportion"]]), set()),
    "a switch takes a plugin out": (configuration(tiers=[[{"name": "proportion", "enableJobEnqueued": False}]]), {"a"}),
    "without enqueue every job is admitted": (configuration("allocate"), {"a"}),
}


@pytest.mark.parametrize(("config", "want"), CONFIGURATIONS.values(), ids=list(CONFIGURATIONS))
def test_votes(config, want):
    assert admitted(World(*TOO_BIG, config=config)) == want


def test_a_new_configuration_takes_effect_on_waiting_jobs():
    world = World(*TOO_BIG).run()
    world.engine.configure(configuration("allocate"))
    assert admitted(world) == {"a"}


def test_an_admission_is_reported_at_once_to_a_group_without_pods():
    report = World(nodes(1), wants("a", 1)).step().groups["a"]
    assert (report.phase, report.urgent) == ("Inqueue", True)


def test_a_driver_keeps_room_for_its_executors_until_its_group_goes():
    apps = [wants(name, 2, "q") for name in "ab"], [pod(f"{name}-driver", name) for name in "ab"]
    world = World(nodes(1), queue("q", capability={"cpu": 2}), *apps).run()
    assert world.running() == {"a": 1}
    assert world.remove("PodGroup", "a").run().running() == {"a": 1, "b": 1}


def test_what_a_job_holds_beyond_its_minimum_does_not_block_admission():
    world = World(
        node("n", cpu=100), queue("q", capability={"cpu": 4}), gang("a", 4, 1, "q", {"minResources": {"cpu": 1}})
    )
    assert admitted(world.run().add(wants("b", 3, "q"))) == {"a", "b"}


def test_a_gang_that_has_lost_all_its_pods_is_admitted_again():
    world = World(nodes(1), gang("a", 2, group={"minResources": {"cpu": 2}})).run()
    assert world.add(closed("default")).remove("Pod", "a-w-0", "a-w-1").run().phase("a") == "Pending"


def test_an_admission_survives_a_restart():
    inqueue = wants("a", 8, "q") | {"status": {"phase": "Inqueue"}}
    assert admitted(World(nodes(1), queue("q", capability={"cpu": 8}), wants("older", 8, "q"), inqueue)) == {"a"}


def test_allocated_adds_up_to_every_ancestor_and_tolerates_broken_trees():
    tree = queue("root"), queue("dept"), queue("team", parent="dept"), queue("lost", parent="gone")
    loop = queue("x", parent="y"), queue("y", parent="x")
    world = World(nodes(2), *tree, *loop, *(gang(name, 2, queue=name) for name in ("team", "root", "lost", "x"))).run()
    pods = {name: report.allocated.get("pods", 0) for name, report in world.queues.items()}
    assert pods == {"root": 4, "dept": 2, "team": 2, "lost": 2, "x": 2, "y": 2, "default": 0}


def test_a_job_that_names_a_priority_class_waits_while_classes_are_unreadable():
    world = World(nodes(1), gang("a", 1, group={"priorityClassName": "high"}), gang("b", 1))
    assert world.tell(Priorities({}, readable=False)).run().running() == {"b": 1}
    assert "cannot read PriorityClass high" in world.why("a-w-0")
    assert world.tell(Priorities({"high": 1})).run().running() == {"a": 1, "b": 1}
