import pytest

from tests.scheduler.eviction.arena import RECLAIM, tiers
from tests.scheduler.nvidia.rig import (
    GPU_MEMORY,
    MEMORY,
    Rig,
    asking,
    card,
    mig_card,
    mig_config,
    numbered_node,
    vgpu_node,
    want,
)
from tests.scheduler.timed_world import AFTER, SETTINGS, TimedWorld
from tests.scheduler.world import configuration, queue

TWO = vgpu_node("n0", card("a"), card("b"))


def on(name, card_name, memory, cores=0, **fields):
    return asking(name, want(1, memory, cores), holds=f"{card_name},NVIDIA,{memory},{cores}:", **fields)


def urgent(*limits, **fields):
    return asking("urgent", *limits, rank="high", **fields)


PREEMPTIONS = {
    "one pod rather than two": (
        [TWO, on("x", "a", 900), on("y", "b", 450), on("z", "b", 450), urgent(want(1, 800))],
        {"x"},
    ),
    "one gang rather than two": (
        [TWO, on("x", "a", 300, size=3), on("y", "b", 450), on("z", "b", 450), urgent(want(1, 900))],
        {"x"},
    ),
    "the lowest priority": ([TWO, on("x", "a", 900, rank="lowest"), on("y", "b", 900), urgent(want(1, 800))], {"x"}),
    "only who is needed": (
        [TWO, on("x", "a", 100), on("y", "a", 800), on("top", "b", 900, rank="top"), urgent(want(1, 800))],
        {"y"},
    ),
    "for cores": (
        [TWO, on("x", "a", 1, 60), on("y", "a", 1), on("top", "b", 1, 60, rank="top"), urgent(want(1, 1, 50))],
        {"x"},
    ),
    "on each of two cards": ([TWO, on("x", "a", 600), on("y", "b", 600), urgent(want(2, 500))], {"x", "y"}),
    "for a gang": ([TWO, on("x", "a", 600), on("y", "b", 600), urgent(want(1, 500), size=4)], {"x", "y"}),
    "for containers that would each fit alone": (
        [TWO, on("x", "a", 400), on("top", "b", 900, rank="top"), urgent(want(1, 500), want(1, 500))],
        {"x"},
    ),
    "all that hold a MIG card to another geometry": (
        [
            mig_config(),
            vgpu_node("n0", mig_card("a")),
            *(on(name, f"a[group1-{slot}]", 100) for slot, name in enumerate("xy")),
            urgent(want(1, 40000)),
        ],
        {"x", "y"},
    ),
}


@pytest.mark.parametrize(("objects", "victims"), PREEMPTIONS.values(), ids=list(PREEMPTIONS))
def test_preemption_frees_cards_and_holds_them_across_a_restart(objects, victims):
    rig = Rig(*objects).run()
    assert (set(rig.losses()), rig.placed("urgent")) == (victims, {})
    rig.restart().run().play()
    assert (set(rig.losses()), rig.placed("urgent").keys()) == (victims, rig.pods("urgent").keys())


@pytest.mark.parametrize("demand", [want(1, 1001), want(2, 500)], ids=["too large", "one card cannot be freed"])
def test_nobody_is_evicted_in_vain(demand):
    rig = Rig(TWO, on("x", "a", 900), on("top", "b", 900, rank="top"), urgent(demand)).play()
    assert (rig.losses(), rig.placed("urgent")) == ({}, {})


def test_a_freed_card_is_kept_from_a_pod_that_would_fit_beside_the_victim():
    rig = Rig(vgpu_node("n0", card("a")), on("x", "a", 500), urgent(want(1, 800))).run()
    assert rig.add(asking("small", want(1, 300), rank="mid")).play().running() == {"urgent": 1}


def test_preemption_frees_a_numbered_card():
    held = (asking(f"x{index}", {GPU_MEMORY: 600}, holds=str(index), rank=r) for index, r in enumerate(("top", "low")))
    rig = Rig(numbered_node("n0", 2, 2000), *held, urgent({GPU_MEMORY: 700}), mode="GPUSharing").play()
    assert (rig.losses(), rig.cards("urgent")) == ({"x1": 1}, "1")


def test_reclaim_frees_cards():
    queues = [queue(name, deserved={MEMORY: str(amount)}) for name, amount in (("greedy", 600), ("owed", 1400))]
    held = on("x", "a", 600, queue="greedy"), on("y", "b", 600, queue="greedy")
    rig = Rig(TWO, queues, *held, asking("new", want(1, 700), queue="owed"), actions=RECLAIM, queues="capacity").play()
    assert (rig.losses(), rig.cards("new")) == ({"y": 1}, "b,NVIDIA,700,0:")


@pytest.mark.parametrize("size", [1, 2], ids=["no card has room", "one card has room for one of two"])
def test_a_reservation_drains_cards(size):
    plugins = {"name": "deviceshare", "arguments": {"deviceshare.VGPUEnable": True}}, "reservation"
    config = configuration(tiers=tiers("proportion", *plugins), arguments={"reservation": SETTINGS})
    held = on("x", "a", 500), on("y", "b", 500 if size == 1 else 100)
    world = TimedWorld(TWO, *held, asking("large", want(1, 800), size=size), config=config).run(AFTER + 1)
    world.add(asking("small", want(1, 400))).run()
    assert "reserved for default/large" in world.why("small-w-0")
    assert world.end("x").run().running()["large"] == size
