import random
from collections import Counter

import numpy as np
import pytest

from pumice_scheduler.plugins.deviceshare.defrag import mix
from pumice_scheduler.plugins.deviceshare.defrag.mix import Arrivals, Kind, summary
from pumice_scheduler.plugins.deviceshare.defrag.waste import Gauge
from pumice_scheduler.plugins.deviceshare.nvidia.cards import Card, Demand, Want, model
from tests.scheduler.nvidia.rig import IDS, Rig, asking, card, vgpu_node, want
from tests.scheduler.world import GPU, node

T4 = model(1000, 100, "NVIDIA-T4", True, "hami-core")


def kind(memory, cards=1, cpu=1, cores=0, **fields):
    return Kind(Demand((Want(cards, memory, cores=cores),), **fields), cpu, 0)


# The free memory of each card, the free CPU, and the wastes: for the next pod, once filled, and for lack of CPU.
WASTES = {
    "pods that fill the cards": (kind(500), [1000, 500], 8, [0, 0, 0]),
    "a card that is too full": (kind(500), [1000, 400], 8, [0.4, 0.4, 0]),
    "a remainder on each card": (kind(600), [1000, 1000], 8, [0, 0.8, 0]),
    "CPU runs out first": (kind(500, cpu=4), [1000, 1000], 10, [0, 1, 0.75]),
    "no CPU strands all": (kind(500, cpu=4), [1000, 1000], 0, [2, 2, 2]),
    "too few cards at once": (kind(300, cards=2), [1000, 200], 8, [1.2, 1.2, 0]),
    "an odd card": (kind(1000, cards=2), [1000, 1000, 1000], 8, [0, 1, 0]),
    "cores run out first": (kind(100, cores=40), [1000], 8, [0, 0.2, 0]),
    "another type": (kind(500, only_types=("A10",)), [1000], 8, [1, 1, 0]),
    "no cards": (kind(500), [], 8, [0, 0, 0]),
}


@pytest.mark.parametrize(("pod", "free", "cpu", "wastes"), WASTES.values(), ids=list(WASTES))
def test_waste(pod, free, cpu, wastes):
    cards = tuple(Card(T4, 1000 - each) for each in free)
    assert Gauge({pod: 7}).waste([cards], np.array([cpu]), np.array([0])) == pytest.approx([sum(wastes)])


def test_kinds_count_by_how_often_they_came():
    gauge = Gauge({kind(400): 3, kind(500): 1})
    assert gauge.waste([(Card(T4, 600),)], np.array([8]), np.array([0])) == pytest.approx([0.8 / 4])


def test_a_summary_is_bounded_and_keeps_every_pod_and_the_rare_large_one():
    rng, large = random.Random(0), kind(1000, cards=8)
    counts = Counter([*(kind(rng.randrange(400, 500), cpu=rng.randrange(1000, 9000)) for _ in range(2000)), large])
    merged = summary(counts, most=32)
    assert (len(merged) <= 32, sum(merged.values()), merged[large]) == (True, 2001, 1)


def test_the_mix_is_revised_seldom_and_forgets_old_pods(monkeypatch):
    monkeypatch.setattr(mix, "MOST_ARRIVALS", 100)
    arrivals, revisions = Arrivals(), []
    for index in range(400):
        arrivals.add(str(index), kind(100 if index < 200 else 200))
        revisions += filter(None, [arrivals.revised_mix()])
    assert (revisions[0], revisions[-1], len(revisions) < 40) == ({kind(100): 1}, {kind(200): 100}, True)


@pytest.mark.parametrize(("common", "chosen"), [(400, "b"), (700, "a")])
@pytest.mark.parametrize("weight", [0, 10])
def test_the_card_depends_on_the_pods_that_run_also_after_a_restart(common, chosen, weight):
    """Card a has 400 free and card b 700: the pod must not spoil the one that the common pods fill exactly."""
    held = asking("held", want(2, 1), holds="a,NVIDIA,600,0:b,NVIDIA,300,0:")
    others = asking("others", want(1, common), size=20, holds="c,NVIDIA,1000,0:", on=["n1"] * 20)
    nodes = vgpu_node("n0", card("a"), card("b")), vgpu_node("n1", card("c"))
    rig = Rig(*nodes, held, others, policy="defrag", ScheduleWeight=weight).run().restart()
    assert rig.add(asking("new", want(1, 300))).run().cards("new")[0] == chosen


NEVER_FIT = {
    "too many cards": (want(3, 700), {}),
    "too much of a card": (want(1, 1001), {}),
    "too much CPU": (want(1, 700), {"cpu": 10**6}),
    "a type that no node has": (want(1, 700), {"annotations": {"nvidia.com/use-gputype": "H100,H200"}}),
    "whole GPUs that no node has": ({GPU: 1}, {}),
}


@pytest.mark.parametrize(("limits", "fields"), NEVER_FIT.values(), ids=list(NEVER_FIT))
def test_pods_that_fit_no_node_do_not_displace_the_mix(monkeypatch, limits, fields):
    monkeypatch.setattr(mix, "MOST_ARRIVALS", 20)
    held = asking("held", want(2, 1), holds="a,NVIDIA,600,0:b,NVIDIA,300,0:")
    others = asking("others", want(1, 400), size=20, holds="c,NVIDIA,1000,0:", on=["n1"] * 20)
    rig = Rig(vgpu_node("n0", card("a"), card("b")), vgpu_node("n1", card("c")), held, others, policy="defrag").run()
    rig.add(asking("flood", limits, size=40, **fields)).run()
    assert rig.add(asking("new", want(1, 300))).run().cards("new")[0] == "b"


def test_pods_that_came_before_their_nodes_count_once_they_are_placed():
    rig = Rig(asking("early", want(1, 400), size=20), policy="defrag").run()
    rig.add(vgpu_node("n1", *(card(f"c{n}", 400) for n in range(20)))).run()
    rig.add(vgpu_node("n0", card("a", 400), card("b", 700))).run()
    assert rig.add(asking("new", want(1, 300))).run().cards("new")[0] == "b"


def test_a_pod_without_gpus_goes_where_it_strands_none():
    nodes = node("n0", cpu=16, gpu=4), node("n1", cpu=14, gpu=2)
    rig = Rig(*nodes, asking("seen", {GPU: 1}, cpu=4, on=["n1"]), mode=None, policy="defrag").run()
    rig.add(asking("plain", {}, cpu=6)).run()
    assert rig.add(asking("train", {GPU: 1}, cpu=4, size=5)).run().running() == {"seen": 1, "plain": 1, "train": 5}


def test_whole_gpus_keep_nodes_whole_for_the_large_pods_that_have_come():
    nodes = [node(f"n{index}", cpu=64, gpu=8) for index in range(4)]
    rig = Rig(nodes, asking("large", {GPU: 8}), mode=None, policy="defrag").run()
    rig.add(asking("small", {GPU: 1}, size=5), asking("pair", {GPU: 2})).run()
    assert len(rig.add(asking("later", {GPU: 8}, size=2)).run().placed("later")) == 2


def test_it_hands_out_more_than_the_other_policies():
    def allocated(policy):
        rng = random.Random(1)
        nodes = [vgpu_node(f"n{n}", *map(card, "abcd"), cpu=(16, 48)[n % 2]) for n in range(12)]
        rig = Rig(nodes, policy=policy, actions="enqueue, allocate")
        for index in range(100):
            memory, cpu = rng.choice(((1000, 11), (1000, 2), (700, 2), (300, 5), (450, 1)))
            rig.add(asking(f"p{index}", want(1, memory), cpu=cpu)).step()
        return sum(int(rig.objects["Pod", name].annotations[IDS].split(",")[2]) for name in rig.placed())

    assert allocated("defrag") > max(allocated("binpack"), allocated("spread"))


def test_cached_ranks_follow_the_mix():
    rng = random.Random(0)
    rig = Rig([vgpu_node(f"n{n}", *map(card, "abcd"), cpu=8 + 4 * n) for n in range(6)], policy="defrag")
    state, rankings = rig.engine.state, rig.engine._search.rankings
    for index in range(25):
        rig.add(asking(f"p{index}", want(1, rng.choice((300, 450, 700))), cpu=rng.choice((1, 5)))).step()
        for shape in {task.shape for task in state.tasks.values()}:
            assert (rankings.of(shape).ranks == rankings.evaluate(shape, state.nodes.view())).all()
