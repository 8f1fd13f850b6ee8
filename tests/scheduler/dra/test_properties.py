import itertools
import random
from collections import Counter
from functools import partial

import pytest

from pumice_scheduler.engine.facts.dra import SliceInfo
from pumice_scheduler.engine.facts.dra_claims import spec_of
from pumice_scheduler.plugins.dra.pools import Pool
from pumice_scheduler.plugins.dra.solver import solve
from tests.scheduler.dra.objects import (
    DRIVER,
    MODEL,
    ask,
    claim,
    device,
    device_class,
    devices,
    resource_slice,
    template,
    uses,
)
from tests.scheduler.dra.world import DraWorld
from tests.scheduler.world import configuration, gang, nodes, queue

TEMPLATES = {"one": [ask()], "two": [ask(2)], "a": [ask(1, f'{MODEL} == "a"')], "either": [[ask(3), ask()]]}
QUOTA = 4


def cards(rng, count):
    return [device(f"d{index}", model=rng.choice("ab"), numa=rng.randrange(3)) for index in range(count)]


def check(world):
    given = Counter(each for held in world.devices().values() for each in held)
    assert max(given.values(), default=0) <= 1, world.devices()
    counted = {}
    for name, node in world.placed().items():
        pod = world.pods()[name]
        for info in (world.claims()[each.claim] for each in pod.claims):
            assert info.is_reserved_for(pod.uid)
            assert {each.device.pool.name for each in info.allocation.results} <= {node, "fabric"}
            if pod.group.startswith("q") and not pod.deleting:
                counted[info.key] = sum(each.count for each in info.spec.asks if "/" not in each.name)
    assert sum(counted.values()) <= QUOTA


@pytest.mark.parametrize("seed", range(10))
def test_no_device_is_given_twice_through_evictions_refusals_crashes_and_restarts(seed):
    rng = random.Random(seed)
    world = DraWorld(
        nodes(3, cpu=4),
        [resource_slice(f"n{index}", cards(rng, 3)) for index in range(3)],
        [resource_slice(None, cards(rng, 2), allNodes=True)] * (seed % 2),
        [device_class(), claim("s0"), claim("s1", ask(2)), queue("q", capability={"deviceclass/gpu": QUOTA})],
        [template(name, *asks) for name, asks in TEMPLATES.items()],
        config=configuration(
            "enqueue, allocate, preempt, backfill",
            [["priority"], ["gang", "predicates", "capacity", *["reservation"] * (seed % 3 == 0)]],
            {"predicates": {"dynamicresources.evictForClaims": seed % 5 > 0}},
        ),
        refuse=lambda _: rng.choices([False, True, "crash"], [12, 1, 1])[0],
    )
    for turn in range(40):
        roll, placed = rng.random(), list(world.placed())
        if roll < 0.4:
            home, size = rng.choice(["default", "q"]), rng.randint(1, 3)
            fields = uses(*rng.sample(list(TEMPLATES), 1), claims=rng.choice([[], [], [], ["s0"], ["s1"]]))
            group = {"priorityClassName": rng.choice(["low", "high"])}
            world.add(
                gang(f"{home}{turn}", size, rng.randint(1, size), home, group, cpu=rng.choice([1, 2, None]), **fields)
            )
        elif roll < 0.6 and placed:
            world.finish(rng.choice(placed))
        elif roll < 0.75:
            world.let_go()
        elif roll < 0.82:
            world.restart()
        elif roll < 0.9:
            name = f"n{rng.randrange(3)}"
            world.add(resource_slice(name, cards(rng, rng.randint(1, 4)), generation=turn + 2))
        world.controller_runs = rng.random() < 0.7
        world.now += 1
        for _ in range(2):
            check(world.step())

    # Nothing has leaked: in the end only the claims of pods on nodes have devices.
    world.refuse, world.controller_runs = lambda _: False, True
    for _ in range(3):
        check(world.let_go().control().run(20))
    assert world.devices().keys() == {each.claim for name in world.placed() for each in world.pods()[name].claims}


def exists(supply, wanted, rule):
    def suits(chosen):
        numas = [each["attributes"]["numa"]["int"] for group in chosen for each in group]
        names = {each["name"] for group in chosen for each in group}
        meets = {"": True, "matchAttribute": len(set(numas)) == 1, "distinctAttribute": len(set(numas)) == len(numas)}
        return len(names) == len(numas) and meets[rule]

    def ways(count, model):
        return itertools.combinations([d for d in supply if model in ("", d["attributes"]["model"]["string"])], count)

    return any(map(suits, itertools.product(*([way for each in one for way in ways(*each)] for one in wanted))))


def test_the_search_finds_devices_exactly_when_brute_force_does():
    rng, outcomes = random.Random(1), Counter()
    for _ in range(400):
        supply, rule = cards(rng, rng.randint(2, 7)), rng.choice(["", "matchAttribute", "distinctAttribute"])
        wanted = [
            [(rng.randint(1, 2), rng.choice(["", "a", "b"])) for _ in range(rng.randint(1, 2))]
            for _ in range(rng.randint(1, 3))
        ]
        asks = [[ask(count, f'{MODEL}.startsWith("{model}")') for count, model in one] for one in wanted]
        spec = spec_of(devices(*asks, constraints=[{rule: f"{DRIVER}/numa"}] if rule else []))
        (batch,) = Pool([SliceInfo.of(resource_slice("n", supply))]).batches
        found = not isinstance(solve([spec], partial(batch.matches, class_selectors=()), {}), str)
        assert found == exists(supply, wanted, rule), (supply, wanted, rule)
        outcomes[found] += 1
    assert min(outcomes.values()) > 100
