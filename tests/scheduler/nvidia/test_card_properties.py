"""Random histories, judged from the pods' annotations alone."""

import random
from collections import defaultdict

import pytest

from pumice_scheduler.engine.decisions import Nominate
from tests.scheduler.network.switches import hard, hyper_node
from tests.scheduler.nvidia.rig import (
    GEOMETRIES,
    GPU_MEMORY,
    GPU_NUMBER,
    IDS,
    INDEX,
    Rig,
    asking,
    card,
    mig_card,
    mig_config,
    numbered_node,
    sharing,
    vgpu_node,
    want,
)

SEEDS = 6
CARD, SHARERS = 81920, 4
SIZES = 8000, 15000, 30000, 40000, 60000


def make_node(rng, mode, name):
    count = rng.randint(1, 3)
    if mode != "VGPU":
        return numbered_node(name, count, count * CARD)
    is_mig = rng.random() < 0.3
    return vgpu_node(name, *(mig_card(n) if is_mig else card(n, CARD, SHARERS) for n in range(count)), cpu=6)


def make_job(rng, mode, name):
    def container():
        if mode == "VGPU":
            return want(rng.choice((1, 1, 1, 2)), rng.choice(SIZES), rng.choice((0, 0, 30, 60, 100)))
        return {GPU_NUMBER: 1} if mode == "GPUNumber" else {GPU_MEMORY: rng.choice(SIZES)}

    size, containers = rng.randint(1, 3), [container() for _ in range(rng.choice((1, 1, 2)))]
    fields = {"minimum": rng.randint(1, size), "rank": rng.choice(("low", "mid", "high")), "cpu": rng.randint(1, 3)}
    return asking(name, *containers, size=size, **fields)


def records(pod, mode):
    """Each is a card, its MIG instance, memory and cores. They are checked against what the pod asks for."""
    asked = [each.limits for each in pod.containers]
    if mode == "GPUNumber":
        indices = pod.annotations[INDEX].split(",")
        assert len(indices) == len(asked)
        return [(index, "", CARD, 100) for index in indices]
    if mode == "GPUSharing":
        return [(pod.annotations[INDEX], "", sum(each[GPU_MEMORY] for each in asked), 0)]
    found = []
    for limits, segment in zip(asked, pod.annotations[IDS].split(";"), strict=True):
        fields = [record.split(",") for record in segment.split(":")[:-1]]
        mine = [(*name.rstrip("]").partition("[")[::2], int(memory), int(cores)) for name, _, memory, cores in fields]
        assert all(want(len({each[0] for each in mine}), *record[2:]).items() <= limits.items() for record in mine)
        found += mine
    return found


def check_cards(rig, mode):
    """Terminating pods count."""
    by_card = defaultdict(list)
    for name, node in rig.placed().items():
        for card_name, *held in records(rig.objects["Pod", name], mode):
            by_card[node, card_name].append(held)
    for held in by_card.values():
        instances, memory, cores = zip(*held, strict=True)
        assert sum(memory) <= CARD
        assert sum(cores) <= 100
        if any(instances):
            (group,) = {each.partition("-")[0] for each in instances}
            sizes = [size for _, size, count in GEOMETRIES[group] for _ in range(count)]
            assert len(set(instances)) == len(instances)
            assert all(sizes[int(each.partition("-")[2])] >= amount for each, amount, _ in held)
        elif mode == "VGPU":
            assert len(held) <= SHARERS


MODES = [("VGPU", "binpack"), ("VGPU", "spread"), ("VGPU", "defrag"), ("GPUSharing", None), ("GPUNumber", "defrag")]


@pytest.mark.parametrize(("mode", "policy"), MODES)
def test_no_card_is_overbooked_across_restarts_evictions_and_refused_binds(mode, policy):
    evictions = 0
    for seed in range(SEEDS):
        rng = random.Random(seed)
        rig = Rig(mig_config(), [make_node(rng, mode, f"n{n}") for n in range(3)], mode=mode, policy=policy)
        rig.refuse = lambda _, rng=rng: rng.random() < 0.05
        for step in range(30):
            placed, roll = sorted(rig.placed()), rng.random()
            if roll < 0.5 or not placed:
                rig.add(make_job(rng, mode, f"j{step}"))
            elif roll < 0.6:
                rig.finish(rng.choice(placed))
            elif roll < 0.7:
                rig.change_pod(rng.choice(placed), deleting=True)
            elif roll < 0.9:
                rig.terminate()
            else:
                rig.restart()
            rig.now += 1
            check_cards(rig.step(), mode)
        assert not rig.faults
        evictions += len(rig.evictions)
    assert evictions > SEEDS


@pytest.mark.parametrize("seed", range(4))
def test_every_pod_is_bound_to_healthy_cards_while_registrations_and_the_configuration_change(seed):
    rng, health, bound = random.Random(seed), {}, set()

    def registered(name):
        health[name] = {index: rng.choice(("true", "true", "false")) for index in rng.sample("012", 2)}
        return vgpu_node(name, *(card(index, CARD, SHARERS, healthy=text) for index, text in health[name].items()))

    names = ["n0", "n1", "n2"]
    rig = Rig(list(map(registered, names)), hyper_node("r0", 1, names[:2]), hyper_node("r1", 1, names[2:]))
    for step in range(30):
        if (roll := rng.random()) < 0.5:
            group, *pods = make_job(rng, "VGPU", f"j{step}")
            group["spec"]["networkTopology"] = rng.choice((None, hard(1)))
            rig.add(group, pods)
        elif roll < 0.75:
            rig.add(registered(rng.choice(names)))
        elif roll < 0.9:
            rig.terminate()
        else:
            rig.engine.configure(sharing(policy=rng.choice(("binpack", "spread", "defrag"))))
        check_cards(rig.step(), "VGPU")
        for pod in rig.pods().values():
            if pod.node and pod.uid not in bound:
                bound.add(pod.uid)
                assert {health[pod.node].get(name) for name, *_ in records(pod, "VGPU")} == {"true"}
    assert bound
    assert not rig.faults


@pytest.mark.parametrize(("mode", "policy"), MODES)
def test_whoever_evicts_for_cards_gets_them(mode, policy):
    claims = 0
    for seed in (*range(SEEDS), 220):  # the last gang fits only as the search for victims arranged it
        rng = random.Random(seed)
        rig = Rig(mig_config(), [make_node(rng, mode, f"n{n}") for n in range(2)], mode=mode, policy=policy)
        for index in range(6):
            group, *pods = make_job(rng, mode, f"j{index}")
            group["spec"]["priorityClassName"] = "low"
            rig.add(group, pods).step()
        group, *pods = make_job(rng, mode, "urgent")
        group["spec"] |= {"priorityClassName": "top", "minMember": len(pods)}
        rig.add(group, pods).run()
        if any(isinstance(each, Nominate) and each.group.key.name == "urgent" for each in rig.decisions):
            claims += 1
            assert len(rig.terminate().run().placed("urgent")) == len(pods), seed
        check_cards(rig, mode)
    assert claims
