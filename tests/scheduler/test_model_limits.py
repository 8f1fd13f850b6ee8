import json
import random
from collections import Counter

import pytest

from pumice_scheduler.engine.inputs import NodeInfo
from pumice_scheduler.plugins.model_limits.models import PRODUCT, cards_of, model_of
from pumice_scheduler.plugins.model_limits.quotas import CARD_NAME, CARD_QUOTA, parse_quota
from tests.scheduler.eviction.arena import Arena, job
from tests.scheduler.network.switches import hard, hyper_node
from tests.scheduler.world import GPU, World, gang, node, queue


def machines(gpu=4, **counts):
    return [
        node(f"{model.lower()}-{index}", cpu=64, gpu=gpu, labels={PRODUCT: model})
        for model, count in counts.items()
        for index in range(count)
    ]


def limited(name, parent=None, **limits):
    text = json.dumps({"*" if model == "other" else model: count for model, count in limits.items()})
    return queue(name, annotations={CARD_QUOTA: text}, **({"parent": parent} if parent else {}))


def pods_by_model(world, prefix=""):
    return dict(Counter(name.partition("-")[0].upper() for name in world.placed(prefix).values()))


def test_a_gang_is_split_over_the_models_that_its_queue_has_room_in():
    world = World(machines(A100=3, H100=3, T4=3), limited("q", A100=4, H100=2), gang("g", 3, queue="q", gpu=2)).run()
    assert pods_by_model(world) == {"A100": 2, "H100": 1}


def test_a_gang_past_the_quota_gets_nothing_and_is_hidden_from_autoscalers():
    world = World(machines(A100=3), limited("q", A100=4), gang("g", 3, queue="q", gpu=2)).run()
    assert world.placed() == {}
    assert world.why("g-w-2") == (
        "WaitingForQueue: queue q is at its card quota: 4 of 4 A100 used, and the pod asks for 2"
    )
    assert len(world.add(limited("q", A100=6)).run().placed()) == 3


def test_it_starts_when_another_job_of_the_queue_ends_and_other_queues_go_on():
    world = World(machines(A100=3), limited("q", A100=4), gang("a", 1, queue="q", gpu=4)).run()
    world.add(gang("b", 1, queue="q", gpu=1), gang("cpu", 1, queue="q"), gang("free", 1, gpu=4)).run()
    assert world.running() == {"a": 1, "cpu": 1, "free": 1}
    assert "b" in world.finish("a-w-0").run().running()


def test_more_nodes_are_asked_for_when_a_model_with_room_is_full_or_absent():
    world = World(machines(A100=1, H100=1), limited("q", A100=0, H100=8), gang("a", 3, 1, "q", gpu=2)).run()
    assert world.why("a-w-2").startswith(
        "Unschedulable: 0/2 nodes are unavailable: 1 Insufficient nvidia.com/gpu, "
        "1 node(s) would pass the card quota of queue q (0 of 0 A100 used)."
    )
    world = World(machines(A100=1), limited("q", H100=8), gang("a", 1, queue="q", gpu=2)).run()
    assert world.why("a-w-0").startswith("Unschedulable")
    assert world.queues["q"].standing.problems == (f"{CARD_QUOTA} lists H100, which no node has: they have A100",)


def test_a_pod_that_selects_a_full_model_waits_for_its_queue():
    pinned = gang("a", 1, queue="q", gpu=2, nodeSelector={PRODUCT: "A100"})
    world = World(machines(A100=1, H100=1), limited("q", A100=1, H100=8), pinned).run()
    assert world.why("a-w-0").startswith("WaitingForQueue: queue q is at its card quota: 0 of 1 A100 used")


def test_a_star_is_the_limit_of_each_model_that_is_not_listed():
    world = World(machines(A100=1, H100=1, T4=1), limited("q", H100=1, other=3), gang("g", 12, 1, "q", gpu=1)).run()
    assert pods_by_model(world) == {"A100": 3, "H100": 1, "T4": 3}


def test_an_ancestor_limits_its_children_together():
    tree = limited("dept", A100=3), limited("a", "dept", A100=2), queue("b", parent="dept")
    world = World(machines(A100=2), *tree, gang("a", 4, 1, "a", gpu=1)).run().add(gang("b", 4, 1, "b", gpu=1)).run()
    assert world.running() == {"a": 2, "b": 1}
    assert "queue dept is at its card quota: 3 of 3 A100 used" in world.why("b-w-1")


@pytest.mark.parametrize("quota", [limited("q", other=99), queue("q")], ids=["with a quota", "without"])
@pytest.mark.parametrize("where", ["annotations", "group"])
def test_a_pod_takes_the_models_that_it_names_in_their_order(quota, where):
    names = {CARD_NAME: "T4 | H100"}
    given = {where: names if where == "annotations" else {"annotations": names}}
    world = World(machines(A100=1, H100=1, T4=1), quota, gang("g", 6, 1, "q", gpu=1, **given)).run()
    assert pods_by_model(world) == {"T4": 4, "H100": 2}
    world.add(gang("h", 1, queue="q", gpu=4, **given)).run()
    assert "1 node(s) didn't have the card model T4|H100" in world.why("h-w-0")


@pytest.mark.parametrize(
    "text", ["", "A100=4", "[4]", '{"A": -1}', '{"A": 1.5}', '{"A": "4"}', '{"A": true}', '{"A|B": 1}', '{"A": 1e99}']
)
def test_a_malformed_quota_is_reported_and_gives_out_no_cards(text):
    broken = queue("q", annotations={CARD_QUOTA: text})
    world = World(machines(A100=1), broken, gang("gpu", 1, queue="q", gpu=1), gang("cpu", 1, queue="q")).run()
    fault = parse_quota(text).fault
    assert fault
    assert world.running() == {"cpu": 1}
    assert world.why("gpu-w-0") == f"WaitingForQueue: queue q gives out no cards, since its {CARD_QUOTA} {fault}"
    assert fault in world.queues["q"].standing.problems[0]


def test_preemption_frees_quota_though_nodes_are_idle():
    low = [job(f"low{index}", 1, queue="q", on=[f"a100-{index}"], gpu=2) for index in range(2)]
    other = job("other", 1, queue="q", on=["t4-0"], gpu=2)
    arena = Arena(machines(A100=3, T4=1), limited("q", A100=4, T4=2), *low, other).run()
    arena.add(job("high", 1, "high", queue="q", gpu=2, annotations={CARD_NAME: "A100"})).play()
    assert len(arena.evictions) == 1
    assert pods_by_model(arena, "high") == {"A100": 1}
    assert pods_by_model(arena) == {"A100": 2, "T4": 1}


def test_a_hard_topology_passes_over_a_rack_whose_model_has_too_little_quota():
    racks = [hyper_node(model, 1, patterns=[model]) for model in ("a100", "h100")]
    tight = gang("g", 2, queue="q", gpu=4, group={"networkTopology": hard(1)})
    world = World(machines(A100=2, H100=3), racks, limited("q", A100=4, H100=8), tight).run()
    assert pods_by_model(world) == {"H100": 2}


def test_a_node_that_is_labelled_anew_takes_its_pods_to_the_other_model():
    world = World(machines(A100=2), limited("q", A100=4, H100=4), gang("a", 2, 1, "q", gpu=4)).run()
    (used,) = world.placed().values()
    assert len(world.add(node(used, cpu=64, gpu=4, labels={PRODUCT: "H100"})).run().placed()) == 2


def test_a_capability_limits_models_that_have_resource_names_of_their_own():
    def renamed(raws, name):
        return json.loads(json.dumps(raws).replace(GPU, f"nvidia.com/{name}"))

    world = World(
        *(renamed(machines(**{model: 1}), model) for model in ("A100", "T4")),
        queue("q", capability={"nvidia.com/A100": "1", "nvidia.com/T4": "3"}),
        *(renamed(gang(model.lower(), 4, 1, "q", gpu=1), model) for model in ("A100", "T4")),
    )
    assert world.run().running() == {"a100": 1, "t4": 3}


def test_without_the_annotations_pods_keep_their_plain_shape():
    world = World(machines(A100=1), limited("q", A100=1), gang("g", 1, gpu=8)).run()
    (task,) = world.engine.state.tasks.values()
    assert task.shape is task.info.shape


MPS = {PRODUCT: "A100", "nvidia.com/gpu.memory": "81920", "nvidia.com/gpu.replicas": "8"}


@pytest.mark.parametrize(
    ("requests", "labels", "want"),
    [
        ({GPU: 2, "cpu": 1, "rdma/hca": 1}, MPS, {"A100": 2}),
        ({GPU: 2}, {}, {GPU: 2}),
        ({"nvidia.com/gpu.shared": 3}, MPS, {"A100/mps-80g*1/8": 3}),
        ({"nvidia.com/mig-1g.10gb": 1}, MPS, {"A100/mig-1g.10gb-mixed": 1}),
        ({"volcano.sh/vgpu-number": 2, "volcano.sh/vgpu-memory": 900}, MPS, {"A100": 2}),
        ({"volcano.sh/gpu-memory": 900}, MPS, {"A100": 1}),
        ({"amd.com/gpu": 1}, {"amd.com/gpu.product": "MI300X"}, {"MI300X": 1}),
        ({"huawei.com/Ascend910": 8}, MPS, {"huawei.com/Ascend910": 8}),
    ],
)
def test_the_names_of_models(requests, labels, want):
    info = NodeInfo.of(node("n", labels=labels))
    assert {model_of(info, resource): count for resource, count in cards_of(requests)} == want


@pytest.mark.parametrize("seed", range(12))
def test_no_quota_is_passed_and_no_pod_is_forgotten_across_evictions_and_restarts(seed):
    rng = random.Random(seed)
    limits = {name: {model: rng.randrange(9) for model in ("A100", "T4")} for name in ("dept", "a", "b")}
    tree = [limited(name, None if name == "dept" else "dept", **each) for name, each in limits.items()]
    arena = Arena(machines(A100=3, T4=3), tree)
    for step in range(12):
        rank, where = rng.choice(["low", "high"]), rng.choice("ab")
        arena.add(job(f"{where}{step}", rng.randint(1, 3), rank, queue=where, gpu=rng.randint(1, 2))).play()
        if rng.random() < 0.3 and arena.running():
            arena.finish(*arena.placed(f"{rng.choice(sorted(arena.running()))}-")).play()
        if rng.random() < 0.3:
            before = arena.placed()
            arena.restart()
            rng.shuffle(arena._inbox)
            assert arena.play().placed() == before
        used = Counter()
        for name, on in arena.placed().items():
            for holder in (name[0], "dept"):
                used[holder, on.partition("-")[0].upper()] += arena.pods()[name].shape.requests[GPU]
        assert all(count <= limits[holder][model] for (holder, model), count in used.items()), used
    assert not arena.faults


@pytest.mark.parametrize("home", [queue("q"), limited("q", H100=4)], ids=["free", "limited"])
def test_a_job_whose_model_no_node_has_holds_no_quota_and_no_share(home):
    group = {"minResources": {GPU: "4"}}
    wishful = gang("wishful", 4, queue="q", gpu=1, group=group, annotations={CARD_NAME: "H100"})
    world = World(machines(A100=2), home, wishful).run()
    assert "nothing is set aside" in world.groups["wishful"].why_not
    assert world.add(gang("all", 8, gpu=1)).run().running() == {"all": 8}
