"""The tree of queues: its sums, its order, and what capacity, proportion and hierarchical DRF make of it."""

import random
from collections import Counter

import pytest

from pumice.api import keys
from pumice_scheduler.engine.policy import Policy
from pumice_scheduler.engine.queue_heap import QueueHeap
from pumice_scheduler.engine.resources import add
from tests.scheduler.world import GPU, World, configuration, gang, node, nodes, pod_group, queue


def sharing(plugin, *, tree=False, actions="enqueue, allocate, backfill", **arguments):
    entry = {"name": plugin, "enableHierarchy": tree, "arguments": arguments}
    return configuration(actions, [["priority", "gang", "conformance"], [entry, "predicates"]])


PROPORTION, FLAT = sharing("proportion"), sharing("capacity")
TREE, HDRF = sharing("capacity", tree=True), sharing("drf", tree=True)
ALL = {"proportion": PROPORTION, "flat capacity": FLAT, "capacity": TREE, "drf": HDRF}
under_every_plugin = pytest.mark.parametrize("config", ALL.values(), ids=list(ALL))


def cpus(name, parent="", weight=1, *, deserved=None, guarantee=None, capability=None, **spec):
    given = {"deserved": deserved, "capability": capability}
    spec |= {field: {"cpu": amount} for field, amount in given.items() if amount is not None}
    return queue(name, weight, parent=parent, guarantee={"resource": {"cpu": guarantee or 0}}, **spec)


def at(name, path, weights):
    return queue(name, annotations={keys.HIERARCHY: path, keys.HIERARCHY_WEIGHTS: weights})


def greedy(*names, size=12):
    return [each for name in names for each in gang(name, size, 1, name)]


DEPARTMENT = [cpus("dept", deserved=6), cpus("a", "dept", deserved=4), cpus("b", "dept", deserved=2)]
SPLITS = {
    "capacity serves in the ratio of deserved": (
        FLAT,
        [cpus("a", deserved=3), cpus("b", deserved=2), cpus("c", deserved=1)],
        {"a": 6, "b": 4, "c": 2},
    ),
    "a queue that deserves nothing comes after those below their shares": (
        FLAT,
        [cpus("a"), cpus("b", deserved=8), cpus("c", deserved=4)],
        {"b": 8, "c": 4},
    ),
    "priority comes before shares": (
        TREE,
        [*DEPARTMENT, cpus("c", deserved=1, priority=1, capability=9)],
        {"a": 2, "b": 1, "c": 9},
    ),
    "departments share first, then their teams": (TREE, [*DEPARTMENT, cpus("c", deserved=6)], {"a": 4, "b": 2, "c": 6}),
    "a department's capability is divided by weight, and others get the rest": (
        PROPORTION,
        [cpus("dept", capability=4), cpus("a", "dept", 3), cpus("b", "dept"), cpus("c")],
        {"a": 3, "b": 1, "c": 8},
    ),
    "a guarantee comes out of all the other shares": (
        PROPORTION,
        [cpus("a"), cpus("b"), cpus("c", guarantee=8)],
        {"a": 2, "b": 2, "c": 8},
    ),
    "a guarantee above the cluster holds nothing back": (
        PROPORTION,
        [cpus("a"), cpus("b"), cpus("c", guarantee=100)],
        {"a": 4, "b": 4, "c": 4},
    ),
    "drf falls back on parent and weight": (
        HDRF,
        [cpus("dept", weight=2), cpus("a", "dept", 3), cpus("b", "dept"), cpus("c")],
        {"a": 6, "b": 2, "c": 4},
    ),
    "drf reads its annotations": (
        HDRF,
        [at("a", "root/eng/a", "1/2/3"), at("b", "root/eng/b", "1/2/1"), at("c", "root/sci", "1/1")],
        {"a": 6, "b": 2, "c": 4},
    ),
    "weights that are missing or bad are 1": (
        HDRF,
        [at("a", "root/eng/a", "1"), at("b", "eng/b", "x/nan"), cpus("c", "gone")],
        {"a": 3, "b": 3, "c": 6},
    ),
}


@pytest.mark.parametrize(("config", "queues", "want"), SPLITS.values(), ids=list(SPLITS))
def test_three_queues_that_each_want_all_12_cpus(config, queues, want):
    assert World(nodes(3, cpu=4), queues, greedy(*"abc"), config=config).run().running() == want


HELD_BACK = {
    "an idle queue's guarantee": (FLAT, [cpus("a"), cpus("idle", guarantee=5)], 7),
    "nothing, if the guarantee cannot be kept": (FLAT, [cpus("a"), cpus("idle", guarantee=13)], 12),
    "a guarantee once, though its parent repeats it": (
        PROPORTION,
        [cpus("a"), cpus("dept", guarantee=4), cpus("idle", "dept", guarantee=4)],
        8,
    ),
    "a sibling's guarantee within a capability": (
        TREE,
        [cpus("dept", capability=8), cpus("a", "dept"), cpus("idle", "dept", guarantee=3)],
        5,
    ),
    "nothing, in a tree whose root has no capability": (TREE, [cpus("a"), cpus("idle", guarantee=5)], 12),
    "what root's capability cannot spare": (TREE, [cpus("root", capability=12), cpus("a"), cpus("i", guarantee=5)], 7),
}


@pytest.mark.parametrize(("config", "queues", "want"), HELD_BACK.values(), ids=list(HELD_BACK))
def test_what_is_held_back_from_a_lone_borrower(config, queues, want):
    assert World(node("n", cpu=12), queues, greedy("a"), config=config).run().running() == {"a": want}


@under_every_plugin
def test_a_grandparents_capability_binds_and_is_named(config):
    tree = cpus("org", capability=4), cpus("dept", "org"), cpus("a", "dept"), cpus("b", "org")
    world = World(nodes(2), *tree, gang("a", 3, queue="a"), config=config).run().add(gang("b", 2, queue="b")).run()
    assert world.running() == {"a": 3}
    assert world.why("b-w-1").startswith("WaitingForQueue")
    assert "queue org, which b is part of, is at its capability: it has 4 of 4 cpu" in world.why("b-w-1")
    assert world.add(pod_group("c", 1, "b", minResources={"cpu": 5})).run().phase("c") == "Pending"
    assert world.add(cpus("b")).run().running() == {"a": 3, "b": 2}


def test_a_broken_tree_blocks_only_the_queues_concerned_until_it_is_mended():
    tree = cpus("dept"), cpus("team", "dept"), cpus("lost", "gone"), cpus("x", "y"), cpus("y", "x"), cpus("z", "x")
    jobs = [gang(name, 1, queue=name) for name in ("dept", "team", "lost", "z")]
    world = World(nodes(1), *tree, *jobs, gang("free", 1, queue="dept", cpu=0), config=TREE).run()
    assert world.running() == {"team": 1}
    assert world.why("dept-w-0") == "WaitingForQueue: queue dept has child queues, and only a leaf queue runs jobs"
    assert world.why("lost-w-0") == "WaitingForQueue: the parent of queue lost, gone, does not exist"
    assert world.why("z-w-0") == "WaitingForQueue: the parents of queue z form a cycle: x -> y -> x"
    world.add(cpus("gone"), cpus("y")).remove("Queue", "team")
    assert world.run().running().keys() == {"team", "dept", "lost", "z", "free"}


def problems(config, *objects):
    world = World(nodes(1), *objects, config=config).run()
    return {name: " | ".join(r.standing.problems) for name, r in world.queues.items() if r.standing.problems}


PROBLEMS = {
    "a sound tree": (TREE, DEPARTMENT, {}),
    "a missing parent": (PROPORTION, [cpus("q", "gone")], {"q": "gone, does not exist"}),
    "its own parent": (HDRF, [cpus("q", "q")], {"q": "form a cycle: q -> q"}),
    "too deep": (TREE, [cpus(f"q{i}", f"q{i - 1}" if i else "") for i in range(33)], {"q32": "deeper than 32"}),
    "guarantees above the cluster": (
        TREE,
        [cpus("a", guarantee=5), cpus("b", guarantee=5)],
        dict.fromkeys("ab", "guarantees of cpu add up to 10 and exceed the 8 that the cluster has"),
    ),
    "children above their parent": (
        TREE,
        [cpus("dept", deserved=2, capability=3), cpus("a", "dept", deserved=3, capability=4)],
        {"dept": "children's deserved exceeds its own: 3 against 2 cpu", "a": "capability exceeds that of queue dept"},
    ),
    "jobs in a parent": (TREE, [*DEPARTMENT, pod_group("g", 1, "dept")], {"dept": "only a leaf"}),
    "deserved under proportion": (PROPORTION, [cpus("q", deserved=2)], {"q": "deserved has no effect"}),
    "the deserved that a guarantee needs": (PROPORTION, [cpus("q", deserved=2, guarantee=2)], {}),
    "extreme weights": (
        PROPORTION,
        [cpus("q", weight=65535), pod_group("g", 1)],
        {"q": "weight 65535 is extreme", "default": "weight 1 is extreme beside that of queue q"},
    ),
    "a parent's weight": (PROPORTION, [cpus("p", weight=2), cpus("q", "p")], {"p": "weight has no effect"}),
    "device classes": (
        FLAT,
        [queue("q", deserved={"deviceclass/gpu": 1, "cores.deviceclass/gpu": 1})],
        {"q": "cores.deviceclass/gpu, deviceclass/gpu: no effect"},
    ),
    "a capability of pods": (PROPORTION, [queue("q", capability={"pods": 2})], {"q": "of pods has no effect"}),
    "nobody reads the capability": (sharing("drf"), [cpus("q", capability=1)], {"q": "have no effect without"}),
    "bad annotations": (
        HDRF,
        [at("a", "root/a", "1"), at("b", "root/b", "1/-2"), at("c", "root//c", "1/1/1"), at("d", "root/a/d", "1/7/1")],
        {"a": "has 2 parts", "b": "not a number of at least 1", "c": "must be a path", "d": "gives a the weight 1"},
    ),
    "an unreadable limit": (FLAT, [queue("q", annotations={keys.MAX_PRIORITY: "x"})], {"q": keys.MAX_PRIORITY}),
}


@pytest.mark.parametrize(("config", "objects", "want"), PROBLEMS.values(), ids=list(PROBLEMS))
def test_bad_settings_are_named(config, objects, want):
    found = problems(config, objects)
    assert found.keys() == want.keys()
    assert [name for name in want if want[name] not in found[name]] == [], found


def test_a_queue_reports_what_it_deserves_and_can_have():
    queues = cpus("a", deserved=40, guarantee=10, capability=90), cpus("b", deserved=60, guarantee=30)
    report = World(node("n", cpu=100), *queues, gang("a", 7, 1, "a", cpu=10), config=FLAT).run().queues["a"]
    assert report.standing[:2] == ({"cpu": 40_000}, 1.75)
    samples = {sample.name: sample.value for sample in report.samples}
    assert (samples["queue_capacity_milli_cpu"], samples["queue_real_capacity_milli_cpu"]) == (90_000, 70_000)
    assert samples["queue_overused"] == 1


def test_under_proportion_a_parent_deserves_what_its_children_do():
    world = World(node("n", cpu=12), cpus("dept"), cpus("a", "dept"), cpus("b", "dept"), cpus("c"), greedy(*"abc"))
    assert [world.run().queues[name].standing[:2] for name in ("dept", "c")] == [({"cpu": 8000}, 1), ({"cpu": 4000}, 1)]


def test_drf_gives_teams_of_one_department_different_resources():
    queues = at("sci", "root/sci", "1/1"), at("dev", "root/eng/dev", "1/1/1"), at("prod", "root/eng/prod", "1/1/1")
    jobs = gang("sci", 10, 1, "sci", gpu=1), gang("dev", 10, 1, "dev"), gang("prod", 10, 1, "prod", cpu=0, gpu=1)
    world = World(node("n", cpu=10, gpu=10), *queues, *jobs, config=HDRF).run()
    assert world.running() == {"sci": 5, "dev": 5, "prod": 5}
    assert world.queues["prod"].allocated[GPU] == 5


@under_every_plugin
@pytest.mark.parametrize("seed", range(3))
def test_sums_and_capabilities_hold_while_the_tree_is_rearranged(config, seed):
    rng, names = random.Random(seed), ["root", *"abcdef"]
    world = World(nodes(4), config=config)
    for step in range(40):
        name = rng.choice(names)
        if rng.random() < 0.15 and ("Queue", name) in world.objects:
            world.remove("Queue", name)
        else:
            amounts = {field: rng.choice([None, 2, 5, 40]) for field in ("deserved", "guarantee", "capability")}
            world.add(cpus(name, rng.choice(names), rng.choice([1, 3, 65535]), **amounts))
        world.finish(*rng.sample(sorted(world.placed()), len(world.placed()) // 3)).run()
        queues = world.engine.state.queues.by_name
        before = {name: queue.subtree.allocated.get("cpu", 0) for name, queue in queues.items()}
        assert not world.add(gang(f"j{step}", 3, 1, rng.choice(names))).run().faults
        sums = {name: ({}, {}) for name in queues}
        for each in queues.values():
            for ancestor in plain_lineage(queues, each):
                add(sums[ancestor][0], each.allocated)
                add(sums[ancestor][1], each.request)
        assert sums == {name: (each.subtree.allocated, each.subtree.request) for name, each in queues.items()}
        for each in world.engine.state.queues.existing():
            limit = max(each.spec.capability.get("cpu", 10**9), before.get(each.name, 0))
            assert each.subtree.allocated.get("cpu", 0) <= limit


def plain_lineage(queues, first):
    line = [first.name]
    while (info := queues[line[-1]].info) and info.parent in queues and queues[info.parent].info:
        if info.parent in line:
            break
        line.append(info.parent)
    return line


@under_every_plugin
@pytest.mark.parametrize("seed", range(5))
def test_the_heap_always_gives_the_first_queue(config, seed):
    rng, queues = random.Random(seed), []
    for index in range(25):
        parent = rng.choice(["", *(f"q{other}" for other in range(min(index, 6)))])
        queues.append(cpus(f"q{index}", parent, rng.randint(1, 3), deserved=rng.randint(0, 4), priority=index % 7 // 6))
    world = World(nodes(1, cpu=100), queues, config=config).run()
    order = world.engine.run_cycle(lambda _: None).policy.queue_order
    waiting, heap = world.engine.state.queues.existing(), QueueHeap(order)
    for each in waiting:
        heap.add(each)
    while waiting:
        first = heap.first()
        assert first is min(waiting, key=order)
        first.allocate({"cpu": 500}, 1)
        if rng.random() < 0.2:
            waiting.remove(heap.first())
            heap.remove_first()
    assert heap.first() is None


@pytest.mark.parametrize("config", [TREE, HDRF], ids=["capacity", "drf"])
def test_a_placement_does_not_rank_every_sibling_again(config, monkeypatch):
    calls, order = Counter(), Policy.queue_order
    monkeypatch.setattr(Policy, "queue_order", lambda self, queue: calls.update([queue]) or order(self, queue))
    teams = [cpus(f"t{index}", "xy"[index % 2], deserved=2) for index in range(200)]
    jobs = greedy(*(f"t{index}" for index in range(200)), size=2)
    world = World(nodes(4, cpu=100), cpus("x", deserved=200), cpus("y", deserved=200), teams, jobs, config=config)
    assert len(world.run().placed()) == 400
    assert calls.total() < 20 * 400
