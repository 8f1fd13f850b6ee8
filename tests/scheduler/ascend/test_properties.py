"""Random histories. The referee reads nothing but the annotations of the pods that are on nodes."""

import random
import re
from collections import defaultdict

import pytest

from tests.scheduler.ascend import npus
from tests.scheduler.ascend.npus import A2, CORES, HALF, HAMI, MINDCLUSTER, QUARTER, WHOLE
from tests.scheduler.world import queue

ACTIONS = "enqueue, allocate, preempt, reclaim, backfill"


def hami_job(rng, name, **fields):
    asks = [npus.limits(memory) for memory in (1, QUARTER, QUARTER, HALF, HALF, None)] + [npus.limits(count=2)]
    return npus.asking(name, *rng.choices(asks, k=rng.choice((1, 1, 2))), **fields)


def mind_job(rng, name, **fields):
    cores, level, dvpp = rng.choice((1, 2, 2, 4, 4, 8)), rng.choice(("low", "high")), rng.choice((None, "yes", "no"))
    return npus.slicing(name, cores, level, dvpp, **fields)


def check_hami(pods):
    on_card = defaultdict(list)
    for pod in pods:
        shares = re.findall(rf"([\w-]+),{A2},(\d+),0:", pod.annotations[f"hami.io/{A2}-devices-allocated"])
        assert len(dict(shares)) == len(shares) == pod.shape.requests[f"huawei.com/{A2}"]
        for name, memory in shares:
            assert name in (f"{pod.node}-0", f"{pod.node}-1")
            on_card[name].append(int(memory))
    assert all(len(amounts) <= 4 and sum(amounts) <= WHOLE for amounts in on_card.values())


def check_mindcluster(pods):
    on_chip = defaultdict(list)
    for pod in pods:
        chip, cores, cpus = re.fullmatch(r"([01])(?:-vir(\d+)(?:_(\d)c)?\w*)?", pod.annotations[CORES]).groups()
        assert int(cores or 8) == pod.shape.requests[CORES]
        on_chip[pod.node, chip].append((int(cores or 8), int(cpus or cores or 7), pod.labels.get("vnpu-dvpp")))
    for slices in on_chip.values():
        cores, cpus, dvpp = zip(*slices, strict=True)
        assert (sum(cores) <= 8, sum(cpus) <= 7) == (True, True)
        assert "yes" not in dvpp or dvpp.count("no") == len(dvpp) - 1


MODES = {
    HAMI: (
        [npus.hami_node(n, npus.card(f"{n}-0"), npus.card(f"{n}-1"), npus.card(f"{n}-2", health=False)) for n in "ab"],
        hami_job,
        check_hami,
    ),
    MINDCLUSTER: (
        [*(npus.mind_node(n, 3) for n in "ab"), npus.inventory(**dict.fromkeys("ab", npus.device_list(3, [2])))],
        mind_job,
        check_mindcluster,
    ),
}


def play(mode, seed):
    rng, (cluster, new_job, check) = random.Random(seed), MODES[mode]
    policy = rng.choice(("", "binpack", "spread"))
    world = npus.arena(mode, cluster, queue("other"), actions=ACTIONS, SchedulePolicy=policy, ScheduleWeight=seed % 2)
    world.refuse = lambda _: rng.random() < 0.1
    records = {}
    for step in range(40):
        placed, luck = list(world.placed()), rng.random()
        if luck < 0.4:
            size, rank = rng.randint(1, 3), rng.choice(("low", "mid", "high"))
            fields = {"minimum": rng.randint(1, size), "queue": rng.choice(("default", "default", "other"))}
            world.add(new_job(rng, f"j{step}", size=size, rank=rank, **fields))
        elif luck < 0.5 and placed:
            world.finish(rng.choice(placed))
        elif luck < 0.55 and placed:
            world.change_pod(rng.choice(placed), deleting=True)
        elif luck < 0.75:
            world.terminate()
        elif luck < 0.85:
            world.restart()
        elif mode == MINDCLUSTER:
            npus.confirm(world)
        world.step() if rng.random() < 0.5 else world.run()
        pods = [world.pods()[name] for name in world.placed()]
        check(pods)
        for pod in pods:
            record = {name: text for name, text in pod.annotations.items() if "Real" not in name}
            assert records.setdefault(pod.uid, record) == record
    world.refuse = lambda _: False
    at_rest = world.run(200).play().run(200).play().placed()
    world.restart()
    assert world.run().placed() == at_rest, "a pod slept through its chance"
    assert not world.faults
    return world


@pytest.mark.parametrize("mode", MODES)
def test_no_card_is_overbooked_across_restarts_evictions_and_failed_binds(mode):
    worlds = [play(mode, seed) for seed in range(8)]
    assert sum(len(world.binds) for world in worlds) > 60
    assert sum(len(world.evictions) for world in worlds) > 5
