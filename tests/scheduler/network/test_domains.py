import pytest

from pumice_scheduler.engine.charges import Hold
from pumice_scheduler.engine.facts.catalog import Readability
from pumice_scheduler.engine.facts.hypernodes import HyperNodeInfo
from pumice_scheduler.engine.group_info import ALLOCATED_HYPER_NODE
from pumice_scheduler.engine.network.lookout import Whereabouts
from tests.scheduler.eviction.arena import Arena, job, tiers
from tests.scheduler.network.switches import (
    SOFT,
    busy,
    cluster,
    hard,
    hyper_node,
    in_partitions,
    racks_by_partition,
    racks_of,
    trainer,
)
from tests.scheduler.world import GPU, World, configuration, gang, node, pod, queue

PLUGIN = "network-topology-aware"
ALLOCATE = "enqueue, allocate, backfill"
APART = {"labelSelector": {"matchLabels": {"app": "j"}}, "topologyKey": "host"}
ONE_PER_NODE = {
    "labels": {"app": "j"},
    "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [APART]}},
}


def play(*objects, **options):
    world = Arena(*objects, actions=ALLOCATE, **options).run()
    assert not world.faults
    return world


CHOICES = {
    "the only rack with room": (cluster([4, 4]) + busy("r0-n2"), trainer("j", 4, hard(1)), {"r1": 4}),
    "the tightest rack": (cluster([8, 3, 4]), trainer("j", 3, hard(1)), {"r1": 3}),
    "tight is by what is left": (
        cluster([8, 3]) + busy("r0-n0", "r0-n1", "r0-n2"),
        trainer("j", 2, hard(1)),
        {"r1": 2},
    ),
    "a whole spine stays whole": (cluster([2, 2], [2, 2]) + busy("r3-n0"), trainer("j", 2, hard(1)), {"r2": 2}),
    "a rack, though a spine is allowed": (cluster([2, 2], [5]), trainer("j", 4, hard(2)), {"r2": 4}),
    "a spine, where no rack will do": (cluster([3, 3], [2, 2]), trainer("j", 4, hard(2)), {"r2": 2, "r3": 2}),
    "a tier by its name": (cluster([3, 3], [2, 2]), trainer("j", 4, hard("spine")), {"r2": 2, "r3": 2}),
    "the number beats the name": (cluster([1, 1]), trainer("j", 2, hard("rack") | hard(2)), {"r0": 1, "r1": 1}),
    "above the highest tier is the cluster": (cluster([1], [1]), trainer("j", 2, hard(3)), {"r0": 1, "r1": 1}),
    "hard without a limit asks nothing": (cluster([1], [1]), trainer("j", 2, {"mode": "hard"}), {"r0": 1, "r1": 1}),
    "soft, one rack": (cluster([2, 3]), trainer("j", 3, SOFT), {"r1": 3}),
    "soft has no limit": (cluster([1], [1]), trainer("j", 2, hard(1) | SOFT), {"r0": 1, "r1": 1}),
    "soft spares the largest rack": (cluster([4, 3, 3, 1]), trainer("j", 6, SOFT), {"r1": 3, "r2": 3}),
    "soft, few switches before tight": (cluster([1, 1, 1, 1], [3, 2]), trainer("j", 4, SOFT), {"r4": 3, "r5": 1}),
    "room to grow": (cluster([2, 4]), trainer("j", 4, hard(1), minimum=2), {"r1": 4}),
    "as much as one rack takes": (cluster([2, 3]), trainer("j", 5, hard(1), minimum=1), {"r1": 3}),
    "growth up to the limit": (cluster([2, 2], [3]), trainer("j", 9, hard(2), minimum=0), {"r0": 2, "r1": 2}),
    "pods that keep apart": (cluster([2, 3]), trainer("j", 3, hard(1), gpu=1, **ONE_PER_NODE), {"r1": 3}),
    "pods without requests": (cluster([1, 3]), trainer("j", 150, hard(1), gpu=0, cpu=None), {"r1": 150}),
    "room for minResources": (
        cluster([1, 3]),
        trainer("j", 1, hard(1), group={"minResources": {GPU: "24"}}),
        {"r1": 1},
    ),
    "a launcher stays with its workers": (
        cluster([1, 2, 2, 2]) + busy("r1-n0"),
        [*trainer("j", 4, SOFT, minimum=5), pod("j-launcher", "j")],
        {"r2": 3, "r3": 2},
    ),
    "a master as large as a worker": (
        cluster([2, 3]),
        [*trainer("j", 2, hard(1), minimum=3), pod("j-master", "j", gpu=8, cpu=2)],
        {"r1": 3},
    ),
}


@pytest.mark.parametrize(("objects", "pods", "want"), CHOICES.values(), ids=list(CHOICES))
def test_the_choice_of_a_domain(objects, pods, want):
    assert racks_of(play(objects, pods)) == want


PARTITIONS = {
    "each under one switch": (cluster([3, 3, 3]), in_partitions("j", 3, 2, hard(1)), ["r0", "r1", "r2"]),
    "each in the tightest": (cluster([6, 2, 3]), in_partitions("j", 2, 2, hard(1)), ["r1", "r2"]),
    "a spine with room in whole partitions": (
        cluster([3, 1], [3, 3]),
        in_partitions("j", 2, 2, hard(1), hard(2)),
        ["r2", "r3"],
    ),
    "a soft job gathers them": (cluster([2, 2, 4, 2]), in_partitions("j", 3, 2, hard(1), SOFT), ["r0", "r2", "r2"]),
    "soft ones may straddle": (cluster([3, 1]), in_partitions("j", 2, 2, SOFT), ["r0", "r0+r1"]),
    "extra ones stay in the job's domain": (
        cluster([2, 3], [2]),
        in_partitions("j", 3, 2, hard(1), hard(2), minimum=1),
        ["r0", "r1"],
    ),
    "all that are needed or none": (cluster([3, 3]), in_partitions("j", 3, 2, hard(1)), []),
}


@pytest.mark.parametrize(("objects", "pods", "want"), PARTITIONS.values(), ids=list(PARTITIONS))
def test_partitions(objects, pods, want):
    assert racks_by_partition(play(objects, pods), 2) == want


LIMIT = "UnsupportedConstraint: the group has a hard networkTopology up to"
REASONS = {
    "no rack is large enough": (
        cluster([2, 3]),
        trainer("j", 4, hard(1)),
        "Unschedulable: no HyperNode up to tier 1 has room for 4 pod(s) of the job: the best is r1 with room for 3. "
        "In hyperNode r1: 0/3 nodes are unavailable: 3 Insufficient nvidia.com/gpu.",
    ),
    "the cluster is full": (
        cluster([1]) + busy("r0-n0"),
        trainer("j", 1, hard("rack")),
        'no HyperNode up to tier "rack" has room for 1 pod(s) of the job: the best is r0 with room for 0.',
    ),
    "a partition": (
        cluster([1, 1]),
        in_partitions("j", 1, 2, hard(1)),
        "subgroup w/0 needs 2 more pods at once, and 1 can be placed: no HyperNode up to tier 1 has room for 2 pod(s) "
        "of the subgroup: the best is r0 with room for 1.",
    ),
    "a tier below all": (cluster([2]), trainer("j", 1, hard(0)), "no HyperNode up to tier 0 has nodes for the job"),
    "an unknown name": (
        cluster([2]),
        trainer("j", 1, hard("row")),
        f'{LIMIT} tier "row", but no HyperNode has that tierName: the names are rack, spine',
    ),
    "no HyperNodes": ([node("n", gpu=8)], trainer("j", 1, hard(1)), f"{LIMIT} tier 1, but the cluster has no Hyper"),
    "its pods are apart already": (
        cluster([2, 2]),
        trainer("j", 3, hard(1), on=["r0-n0", "r1-n0"]),
        "the job has pods on 2 node(s) that share no HyperNode up to tier 1, so no more can join them",
    ),
    "its rack is full": (
        cluster([2, 2]) + busy("r0-n1"),
        trainer("j", 2, hard(1), on=["r0-n0"]),
        "the job has pods in r0 and must stay in one HyperNode up to tier 1. In hyperNode r0: 0/2 nodes",
    ),
    "its queue comes first": (
        [*cluster([2, 2]), queue("small", capability={GPU: "8"})],
        trainer("j", 2, hard(1), queue="small"),
        "WaitingForQueue",
    ),
}


@pytest.mark.parametrize(("objects", "pods", "want"), REASONS.values(), ids=list(REASONS))
def test_a_job_that_waits_says_why(objects, pods, want):
    world = play(objects, pods, job("other", 1))
    assert want in world.why(pods[-1]["metadata"]["name"])
    assert world.binds == [["other-w-0"]]
    assert world.engine.next_deadline() is None or world.run(600).engine.next_deadline() is None


def test_a_waiting_job_starts_when_room_or_a_switch_comes():
    world = play(cluster([2, 2]), busy("r0-n0", "r1-n0"), trainer("j", 2, hard(1)), trainer("k", 1, hard("row")))
    assert racks_of(world.remove("Pod", "on-r1-n0").run()) == {"r1": 2}
    assert racks_of(world.add(hyper_node("row", 3, children=["s0"], tier_name="row")).run(), "k") == {"r0": 1}


def test_without_the_right_to_read_hyper_nodes_only_hard_jobs_wait():
    world = Arena(cluster([2]), trainer("j", 1, hard(1)), trainer("k", 1, SOFT))
    assert world.tell(Readability(HyperNodeInfo, False)).run().running() == {"k": 1}
    assert world.why("j-w-0").startswith("SchedulerError: the group has a hard networkTopology up to tier 1, but the")
    assert world.tell(Readability(HyperNodeInfo, True)).run().running() == {"j": 1, "k": 1}


@pytest.mark.parametrize(
    "listed",
    [
        tiers(),
        [["predicates"]],
        tiers("proportion", {"name": PLUGIN, "enablePredicate": False, "enabledHyperNodeGradient": False}),
    ],
)
def test_hard_is_enforced_whatever_is_configured_and_soft_is_not(listed):
    config = configuration(tiers=listed)
    assert racks_of(play(cluster([1, 2]), trainer("j", 3, hard(1), minimum=2), config=config)) == {"r1": 2}
    assert racks_by_partition(play(cluster([1, 2]), in_partitions("j", 1, 2, hard(1)), config=config), 2) == ["r1"]
    assert racks_of(play(cluster([1, 2]), trainer("j", 2, SOFT), config=config)) == {"r0": 1, "r1": 1}


def test_a_job_that_fits_no_empty_domain_holds_no_quota():
    def asking(name, size):
        return trainer(name, size, hard(1), queue="q", group={"minResources": {GPU: str(8 * size)}})

    world = play(cluster([2, 2]), queue("q", capability={GPU: "32"}), asking("j", 3)).add(asking("k", 2)).run()
    holds = {key.name: each.hold for key, each in world.engine.state.jobs.items()}
    assert (world.running(), holds["j"] in (Hold.MISFIT, Hold.SURPLUS)) == ({"k": 2}, True)


@pytest.mark.parametrize("topology", [hard(1), hard(2), SOFT], ids=str)
@pytest.mark.parametrize("restarts", [False, True])
def test_a_replacement_returns_to_its_domain(topology, restarts):
    world = play(cluster([1, 2, 4]), trainer("j", 3, topology)).change_pod("j-w-1", deleting=True).run()
    world.terminate()
    assert racks_of((world.restart() if restarts else world).run()) == {"r2": 3}


def test_a_job_is_told_its_domain_once_and_returns_there_with_all_its_pods():
    world = play(cluster([2, 3]), trainer("j", 2, hard(1)), job("k", 1, on=["r1-n0"])).run(60)
    assert [(e.group.key.name, e.hyper_node) for e in world.decisions if isinstance(e, Whereabouts)] == [("j", "r0")]
    again = trainer("j", 2, hard(1), group={"annotations": {ALLOCATED_HYPER_NODE: "r1"}})
    assert racks_of(play(cluster([2, 3]), again)) == {"r1": 2}
    assert racks_of(play(cluster([2, 1]), again)) == {"r0": 2}


def test_a_lost_members_room_is_held_in_its_domain_and_not_elsewhere():
    world = play(cluster([1, 2]), in_partitions("j", 1, 2, hard(1))).remove("Pod", "j-w-1")
    world.add(job("k", 1, gpu=8), job("l", 1, gpu=8)).run()
    assert (racks_of(world, "k"), racks_of(world, "l")) == ({"r0": 1}, {})


def test_a_rack_that_is_free_now_beats_a_tighter_one_that_is_being_released():
    world = Arena(
        cluster([2, 3]), busy("r0-n0"), trainer("j", 2, hard(1)), trainer("k", 2, hard(1)), job("l", 2, gpu=8)
    )
    world.change_pod("on-r0-n0", deleting=True).run()
    assert (racks_of(world), world.running().get("l")) == ({"r1": 2}, None)
    assert racks_of(world.terminate().run(), "k") == {"r0": 2}


def test_a_node_that_is_relabelled_leaves_its_domain():
    racks = [hyper_node(name, 1, labels=[{"matchLabels": {"rack": name}}]) for name in "ab"]
    world = play(racks, node("a-0", gpu=8, labels={"rack": "a"}), node("b-0", gpu=8, labels={"rack": "b"}))
    assert not world.add(trainer("j", 2, hard(1))).run().placed()
    assert len(world.add(node("b-0", gpu=8, labels={"rack": "a"})).run().placed()) == 2


def test_a_cycle_harms_no_job():
    loop = [hyper_node("x", 2, children=["y"]), hyper_node("y", 3, children=["x"]), hyper_node("z", 1, children=["z"])]
    world = play(cluster([2, 2]), loop, trainer("j", 2, hard(1)), trainer("k", 1, SOFT), job("l", 1))
    assert world.running() == {"j": 2, "k": 1, "l": 1}


PACKING = {
    "into the fuller rack": ({}, "r1"),
    "not if it is switched off": ({"hypernode.binpack.normal-pod.enable": False}, "r0"),
    "nor without a weight": ({"weight": 0}, "r0"),
    "by a resource that is listed": ({"hypernode.binpack.cpu": 0, "hypernode.binpack.resources": GPU}, "r2"),
    "by the heavier resource": ({"hypernode.binpack.resources": GPU, f"hypernode.binpack.resources.{GPU}": 9}, "r2"),
    "by spines, if they weigh more": ({"hypernode.binpack.normal-pod.fading": 9}, "r2"),
}


@pytest.mark.parametrize(("arguments", "want"), PACKING.values(), ids=list(PACKING))
def test_pods_without_a_topology_are_packed(arguments, want):
    others = busy("r1-n0", gpu=0, cpu=40) + busy("r2-n0", cpu=30)
    config = configuration(tiers=[["gang"], ["predicates", PLUGIN]], arguments={PLUGIN: arguments})
    assert racks_of(World(cluster([2, 2], [2]), others, gang("j", 1, gpu=1), config=config).run()) == {want: 1}


@pytest.mark.parametrize(("entry", "want"), [({}, "r1"), ({"enabledHyperNodeOrder": False}, "r0")])
def test_of_equally_tight_domains_the_fuller_is_chosen(entry, want):
    config = configuration(tiers=tiers("proportion", {"name": PLUGIN, **entry}))
    world = play(cluster([2, 2]), busy("r1-n0", gpu=0, cpu=9), trainer("j", 2, hard(1)), config=config)
    assert racks_of(world) == {want: 2}
