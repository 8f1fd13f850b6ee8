import pytest

from tests.scheduler.dra.objects import ask, claim, device_class, resource_slice, template, uses
from tests.scheduler.dra.world import DraWorld
from tests.scheduler.world import configuration, gang, nodes, queue

GPUS = "deviceclass/gpu"
NEEDS_A_CPU = {"minResources": {"cpu": "1"}}
TEMPLATES = [
    template("one"),
    template("all", ask("All")),
    template("either", [ask(2), ask()]),
    template("30g", ask(capacity={"requests": {"memory": "30Gi"}})),
]


def capacity(actions=None, hierarchy=False, **arguments):
    plugin = {"name": "capacity", "enableHierarchy": hierarchy, "arguments": arguments}
    predicates = {"name": "predicates", "arguments": {"dynamicresources.evictForClaims": True}}
    return configuration(actions, [["priority"], ["gang", predicates, plugin]])


def cluster(*objects, config=None, cards=8):
    supply = nodes(1, cpu=64), resource_slice("n0", cards), device_class(), TEMPLATES, claim("c")
    return DraWorld(*supply, *objects, config=config or capacity()).run()


RUNS = {
    "a count": ({GPUS: 3}, uses("one"), 3),
    "pods with claims alone": ({GPUS: 3}, uses("one") | {"cpu": None}, 3),
    "a shared claim counts once": ({GPUS: 1}, uses(claims=["c"]), 5),
    "zero is no limit": ({GPUS: 0}, uses("one"), 5),
    "nor is another class's": ({"deviceclass/tpu": 1}, uses("30g"), 5),
    "alternatives count nothing": ({GPUS: 1}, uses("either"), 4),
    "nor does all": ({GPUS: 1}, uses("all"), 1),
    "a capacity": ({GPUS: 8, f"memory.{GPUS}": "64Gi"}, uses("30g"), 2),
    "a capacity that is not listed": ({GPUS: 8}, uses("30g"), 0),
}


@pytest.mark.parametrize(("capability", "fields", "want"), RUNS.values(), ids=list(RUNS))
def test_how_many_pods_a_capability_lets_run(capability, fields, want):
    assert len(cluster(queue("q", capability=capability), gang("j", 5, 1, "q", **fields)).placed()) == want


@pytest.mark.parametrize(
    ("argument", "want"), [("DynamicResourceAllocationEnable", 5), ("DRAConsumableCapacityEnable", 3)]
)
def test_the_arguments_switch_it_off(argument, want):
    config = capacity(**{f"capacity.{argument}": False})
    world = cluster(queue("q", capability={GPUS: 3}), gang("j", 5, 1, "q", **uses("30g")), config=config)
    assert len(world.placed()) == want


def test_use_counts_at_every_level_also_after_a_restart_and_ends_with_the_pods():
    tree = queue("root"), queue("top", capability={GPUS: 3}), queue("a", parent="top"), queue("b", parent="top")
    jobs = gang("a", 1, queue="a", **uses("one", claims=["c"])), gang("b", 1, queue="b", **uses(claims=["c"]))
    world = cluster(*tree, *jobs, config=capacity(hierarchy=True))
    world.restart().add(gang("more", 2, queue="b", **uses("one"))).run()
    assert {name: world.queues[name].allocated[GPUS] for name in ("a", "b", "top")} == {"a": 2, "b": 1, "top": 2}
    assert world.why("more-w-1") == (
        "WaitingForQueue: queue top is at its capability (insufficient dra-resource-exceeded):"
        " it has 3 of 3 deviceclass/gpu and this needs 1 more"
    )
    assert world.finish("a-w-0").run().running() == {"b": 1, "more": 2}
    assert GPUS not in world.queues["a"].allocated


def test_the_status_shows_devices_under_any_plugin():
    assert cluster(gang("j", 2, **uses("one")), config=configuration()).queues["default"].allocated[GPUS] == 2


def test_admission_counts_the_jobs_that_were_admitted_and_have_not_started():
    world = cluster(queue("q", capability={GPUS: 3}), gang("squatter", 8, **uses("one")))
    for name in "ab":
        world.add(gang(name, 2, queue="q", group=NEEDS_A_CPU, **uses("one"))).run()
    assert (world.phase("a"), world.phase("b")) == ("Inqueue", "Pending")
    assert "insufficient dra-resource-exceeded" in world.groups["b"].admission_refusal
    assert world.remove("PodGroup", "a").run().phase("b") == "Inqueue"


@pytest.mark.parametrize(("size", "name"), [(4, "one"), (2, "30g")])
def test_a_job_that_its_quota_can_never_hold_keeps_no_other_from_admission(size, name):
    group, *pods = gang("huge", size, queue="q", group=NEEDS_A_CPU, **uses(name))
    world = cluster(queue("q", capability={GPUS: 3, f"memory.{GPUS}": "40Gi"}), group).add(pods).run()
    assert world.phase("huge") == "Inqueue"
    assert world.add(gang("modest", 1, queue="q", group=NEEDS_A_CPU, **uses("one"))).run().running() == {"modest": 1}


@pytest.mark.parametrize("cpu", [1, None])
def test_nobody_is_evicted_for_a_gang_that_its_quota_would_stop(cpu):
    config = capacity("enqueue, allocate, preempt, backfill")
    lows = [gang(name, 1, queue="q", cpu=cpu, **uses("either")) for name in "ab"]
    world = cluster(queue("q", capability={GPUS: 2}), *lows, config=config, cards=4)
    world.add(gang("high", 3, queue="q", cpu=cpu, group={"priorityClassName": "high"}, **uses("one"))).run()
    assert world.evictions == []
    assert len(world.add(queue("q", capability={GPUS: 3})).run().evictions) == 2
