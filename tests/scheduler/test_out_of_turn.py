"""`place`, in the guide's own action: it changes who goes next, and no rule."""

import random
import re
from collections import Counter

import pytest

from pumice_scheduler import sdk
from pumice_scheduler.engine.outside import registry
from pumice_scheduler.plugins.extender.questions import Placing
from tests.scheduler.extender.stage import Stage, extended, judging
from tests.scheduler.network import switches
from tests.scheduler.test_outside import GUIDE, mishaps
from tests.scheduler.world import World, configuration, gang, nodes, pod, queue

ACTIONS = "enqueue, smallest-first, allocate, preempt"
HIGH, LOW = {"priorityClassName": "high"}, {"priorityClassName": "low"}


@pytest.fixture(autouse=True)
def _smallest_first(install):
    [code] = re.findall(r"```python\n(class SmallestFirst.*?)```", GUIDE, re.DOTALL)
    exec(code, names := dict(vars(sdk)))
    install("smallest-first", names["SmallestFirst"], registry.ACTIONS)


def run(*objects):
    return World(*objects, config=configuration(ACTIONS)).run()


def is_sound(world):
    return world.run(700).engine.next_deadline() is None and not world.faults and not mishaps(world)


def test_it_chooses_who_goes_next_and_allocate_says_why_the_rest_wait():
    jobs = gang("a", 2, cpu=4), gang("b", 3, 2, cpu=1)
    assert World(*nodes(1), *jobs).run().running() == {"a": 2}
    world = run(*nodes(1), *jobs)
    assert world.running() == {"b": 3}
    assert "Insufficient cpu" in world.groups["a"].why_not
    assert world.finish(*world.placed()).run().running()["a"] == 2
    assert is_sound(world)


KEPT_OUT = {
    "half a gang": gang("a", 3, cpu=8),
    "a gang that lacks pods": gang("a", 1, 2, cpu=1),
    "no PodGroup": [pod("a-0", "a", cpu=1)],
    "no queue": gang("a", 1, queue="absent", cpu=1),
    "not admitted": gang("a", 1, cpu=1, group={"minResources": {"cpu": "999"}}),
    "past its queue's capability": [queue("small", capability={"cpu": "1"}), *gang("a", 1, queue="small", cpu=2)],
    "no node is selected": gang("a", 1, cpu=1, nodeSelector={"no": "such"}),
}


@pytest.mark.parametrize("objects", KEPT_OUT.values(), ids=list(KEPT_OUT))
def test_what_allocate_keeps_out_stays_out_for_the_same_reason(objects):
    world, plain = run(*nodes(2), *objects), World(*nodes(2), *objects).run()
    assert not world.placed()
    assert {name: world.why(name) for name in world.pods()} == {name: plain.why(name) for name in plain.pods()}
    assert is_sound(world)


def test_a_hard_topology_holds():
    assert not run(switches.cluster([2, 2]), switches.trainer("j", 3, switches.hard(1))).placed()
    world = run(switches.cluster([2, 3]), switches.trainer("j", 3, switches.hard(1)))
    assert sorted(world.placed().values()) == ["r1-n0", "r1-n1", "r1-n2"]


def test_the_extender_is_asked():
    answers = {Placing: judging(lambda pod, node: node != "n1")}
    config = extended(ACTIONS, predicateVerb="predicate")
    assert Stage(*nodes(3), gang("a", 1, cpu=1), config=config, answers=answers).run().placed() == {"a-w-0": "n1"}


def test_a_broken_gang_keeps_its_room_and_no_more():
    world = run(*nodes(3), gang("a", 2, cpu=8))
    world.remove("Pod", "a-w-1").add(gang("b", 1, cpu=6), gang("c", 1, cpu=8), gang("d", 1, cpu=2)).run(1)
    assert world.running() == {"a": 1, "b": 1, "d": 1}
    assert world.add(pod("a-w-2", "a", cpu=8)).run().running() == {"a": 2, "b": 1, "d": 1}


def test_room_that_was_freed_for_a_claimant_stays_its_own():
    world = run(*nodes(1), gang("low", 1, 0, cpu=8, group=LOW)).add(gang("urgent", 1, cpu=8, group=HIGH)).run()
    world.add(gang("tiny", 1, cpu=1, group=LOW)).run().remove("Pod", *world.evictions).run()
    assert world.running() == {"urgent": 1}


def test_without_allocate_it_places_nothing_and_says_so():
    world = World(*nodes(1), gang("a", 1, cpu=1), config=configuration("enqueue, smallest-first")).run()
    [said] = mishaps(world)
    assert (world.placed(), "place needs allocate among the actions" in said) == ({}, True)


@pytest.mark.parametrize("seed", range(20))
def test_gangs_stay_whole_no_node_is_overbooked_and_none_sleeps_through_its_chance(seed):
    dice, sizes = random.Random(seed), {}
    world = World(*nodes(3, cpu=4), config=configuration("enqueue, smallest-first, allocate"))
    for index in range(12):
        sizes[f"j{index}"] = dice.randint(1, 4)
        world.add(gang(f"j{index}", sizes[f"j{index}"], cpu=2)).run(dice.choice([0, 5]))
        assert all(count == sizes[name] for name, count in world.running().items())
        assert max(Counter(world.placed().values()).values(), default=0) <= 2
        if dice.random() < 0.4 and world.running():
            del sizes[name := dice.choice(sorted(world.running()))]
            world.remove("Pod", *world.pods(f"{name}-")).remove("PodGroup", name)
    assert is_sound(world)
    assert all(sizes[name] > 6 - len(world.placed()) for name in sizes.keys() - world.running().keys())
