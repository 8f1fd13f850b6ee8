"""Eviction where it meets admission, protection, the clock and other plugins."""

import pytest

from pumice.api import keys
from tests.scheduler.eviction.arena import PREEMPT, RECLAIM, Arena, job, tiers
from tests.scheduler.world import configuration, node, nodes, queue


def asks(cpu):
    return {"minResources": {"cpu": str(cpu)}}


def filling(count, name="a", **fields):
    """Jobs of one core each, on n0."""
    return [each for i in range(count) for each in job(f"a{i}", 1, queue=name, on=["n0"], group=asks(1), **fields)]


def spark(executors, cores, name):
    """The group with its driver, and the executors that the driver creates once it runs."""
    group, driver, *rest = job("spark", 1 + executors, "high", minimum=1, queue=name, group=asks(cores))
    return [group, driver], rest


SHORTAGES = {
    "of quota": ([node("n0", cpu=32), queue("a", capability={"cpu": "6"})], "a", PREEMPT),
    "of nodes": ([node("n0", cpu=6), queue("a")], "a", PREEMPT),
    "that another queue causes": ([node("n0", cpu=6), queue("a"), queue("b", 5)], "b", RECLAIM),
}


@pytest.mark.parametrize("at_once", [False, True])
@pytest.mark.parametrize(("cluster", "name", "actions"), SHORTAGES.values(), ids=SHORTAGES)
def test_a_job_evicts_for_its_min_resources_and_no_further(cluster, name, actions, at_once):
    driver, executors = spark(4, 3, name)
    arena = Arena(cluster, filling(6), driver, executors if at_once else [], actions=actions).play()
    arena.add([] if at_once else executors).play()
    assert (arena.running()["spark"], len(arena.evictions)) == (3, 3)


def test_a_job_whose_pods_have_begun_to_finish_is_owed_no_min_resources():
    own = job("own", 4, "high", minimum=2, on=["n0"] * 2, group=asks(2))
    arena = Arena(node("n0", cpu=2), own, job("a", 1, on=["n0"])).finish("own-w-0").play()
    assert (arena.running(), arena.evictions) == ({"own": 1, "a": 1}, [])


@pytest.mark.parametrize(("name", "actions"), [("a", PREEMPT), ("b", RECLAIM)])
def test_a_job_that_is_not_admitted_gets_in_when_a_cooldown_ends(name, actions):
    victims = filling(2, labels={keys.COOLDOWN_TIME: "60s"})
    objects = node("n0", cpu=2), queue("a"), queue("b"), victims, job("urgent", 1, "high", queue=name, group=asks(1))
    arena = Arena(*objects, config=configuration(actions, tiers("proportion", "cdp")))
    for pod in arena.placed():
        arena.change_pod(pod, scheduled=arena.now)
    assert (arena.run(59).phase("urgent"), arena.evictions) == ("Pending", [])
    assert arena.run(3).play().running() == {"a0": 1, "urgent": 1}


def test_a_job_that_is_not_admitted_gets_in_when_a_queue_becomes_reclaimable():
    objects = node("n0", cpu=2), queue("a", reclaimable=False), queue("b"), filling(2)
    arena = Arena(*objects, job("c", 1, queue="b", group=asks(1)), actions=RECLAIM).run(30)
    assert not arena.evictions
    assert arena.add(queue("a", reclaimable=True)).play().running() == {"a0": 1, "c": 1}


def test_nobody_dies_on_nodes_that_the_queue_may_not_use():
    cluster = [node(f"n{i}", cpu=1, labels={keys.NODE_GROUP: f"g{i}"}) for i in range(2)]
    own = queue("q", affinity={"nodeGroupAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": ["g1"]}})
    jobs = job("a", 1, "lowest", queue="q", on=["n0"]), job("b", 1, queue="q", on=["n1"])
    config = configuration(PREEMPT, tiers("proportion", "nodegroup"))
    assert Arena(cluster, own, *jobs, job("urgent", 1, "high", queue="q"), config=config).play().losses() == {"b": 1}


def test_a_claimant_whose_pod_is_replaced_meanwhile_evicts_nobody_twice():
    arena = Arena(nodes(2, cpu=1), job("a", 1, on=["n0"]), job("b", 1, on=["n1"]), job("urgent", 2, "high")).run()
    arena.change_pod("urgent-w-0", deleting=True).run().terminate("urgent-w-0").play()
    assert (arena.running(), arena.losses()) == ({"urgent": 2}, {"a": 1, "b": 1})
