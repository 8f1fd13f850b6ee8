import pytest

from pumice_scheduler.engine.facts.catalog import Readability
from pumice_scheduler.engine.facts.dra import Consumer, SliceInfo
from pumice_scheduler.plugins.dra.cel_selector import CelSelector
from pumice_scheduler.plugins.dra.grants import ClaimsOff
from pumice_scheduler.plugins.dra.strays import GRACE_SECONDS
from tests.scheduler.dra.objects import (
    DRIVER,
    MODEL,
    ask,
    claim,
    device,
    device_class,
    opaque,
    resource_slice,
    template,
    uses,
)
from tests.scheduler.dra.world import DraWorld
from tests.scheduler.world import configuration, gang, node, nodes, pod

NUMA = f"{DRIVER}/numa"
A100, H100 = f'{MODEL} == "A100"', f'{MODEL} == "H100"'
MIXED = [
    device("a0", model="A100", numa=0),
    device("a1", model="A100", numa=1, memory="40Gi"),
    device("h0", model="H100", numa=1),
]
TAINTED = [device("bad", {"taints": [{"key": "broken", "effect": "NoSchedule"}]})]
SHAREABLE = {"allowMultipleAllocations": True}
RACK = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "rack", "operator": "In", "values": ["b"]}]}]}
EVICTING = "enqueue, allocate, preempt, backfill"


def part(name, memory):
    return device(name, {"consumesCounters": [{"counterSet": "card", "counters": {"memory": {"value": memory}}}]})


def partitioned():
    counters = [{"name": "card", "counters": {"memory": {"value": "80Gi"}}}]
    return [
        resource_slice("n0", [], name="counters", slices=2, sharedCounters=counters),
        resource_slice("n0", [part("whole", "80Gi"), part("left", "40Gi"), part("right", "40Gi")], slices=2),
    ]


def cluster(count=2, cards=2, *objects, **options):
    slices = [resource_slice(f"n{index}", cards) for index in range(count)]
    return DraWorld(nodes(count), slices, device_class(), template("one"), template("two", ask(2)), *objects, **options)


def one_pod(supply, *asks, **sections):
    slices = supply if "kind" in supply[0] else resource_slice("n0", supply)
    wanted = claim("c", *asks, **sections), gang("j", 1, **uses(claims=["c"]))
    return DraWorld(node("n0"), slices, device_class(), *wanted).run()


GETS = {
    "the first that matches": (MIXED, [ask(1, H100)], {}, "h0"),
    "a count": (MIXED, [ask(2, A100)], {}, "a0 a1"),
    "all that match": (MIXED, [ask("All", A100)], {}, "a0 a1"),
    "an earlier request leaves what a later one needs": (MIXED, [ask(), ask(2, A100)], {}, "h0 a0 a1"),
    "the first alternative": (MIXED, [[ask(1, H100), ask(2, A100)]], {}, "h0"),
    "the next alternative": (MIXED, [[ask(2, H100), ask(2, A100)]], {}, "a0 a1"),
    "an alternative gives way to a later request": (MIXED, [[ask(1, H100), ask()], ask(1, H100)], {}, "a0 h0"),
    "a matching attribute": (MIXED, [ask(2)], {"constraints": [{"matchAttribute": NUMA}]}, "a1 h0"),
    "a constraint on some requests": (
        MIXED,
        [ask(1, A100), ask(1, H100), ask()],
        {"constraints": [{"matchAttribute": NUMA, "requests": ["r0", "r1"]}]},
        "a1 h0 a0",
    ),
    "a distinct attribute": (MIXED[::-1], [ask(2)], {"constraints": [{"distinctAttribute": NUMA}]}, "h0 a0"),
    "enough capacity": (MIXED, [ask(2, capacity={"requests": {"memory": "50Gi"}})], {}, "a0 h0"),
    "a tolerated taint": (TAINTED, [ask(tolerations=[{"key": "broken", "operator": "Exists"}])], {}, "bad"),
    "parts that fit their card": (partitioned(), [ask(2)], {}, "left right"),
    "the latest generation": (
        [resource_slice("n0", [device("old")], name="a"), resource_slice("n0", [device("new")], generation=2)],
        [ask("All")],
        {},
        "new",
    ),
    "a device on which a selector fails is passed over": ([device("bare"), *MIXED], [ask(1, H100)], {}, "h0"),
}


@pytest.mark.parametrize(("supply", "asks", "sections", "want"), GETS.values(), ids=list(GETS))
def test_what_a_claim_gets(supply, asks, sections, want):
    world = one_pod(supply, *asks, **sections)
    assert world.placed() == {"j-w-0": "n0"}
    assert world.devices() == {"c": [f"n0/{name}" for name in want.split()]}


UNLIKE = [device(f"d{n}", numa=n // 4) for n in range(80)]
WAITS = {
    "too few": (MIXED, [ask(4)], {}, "cannot allocate all claims (request r0 needs 4 of class gpu: 3 of 3 that match"),
    "all of none": (MIXED, [ask("All", "false")], {}, "needs all devices of class gpu: none matches"),
    "a huge count": (MIXED, [ask(10**12)], {}, "a claim holds at most 32"),
    "no class": (MIXED, [ask(of="tpu")], {}, "request r0: device class tpu does not exist"),
    "a bad selector": (MIXED, [ask(1, "(")], {}, 'UnsupportedConstraint: resourceclaim "c": a CEL selector of request'),
    "a selector that fails": (MIXED, [ask(1, f"{MODEL}s == 1")], {}, "a selector fails on a device: Key not found"),
    "a constraint": (MIXED, [ask(3)], {"constraints": [{"matchAttribute": NUMA}]}, "no combination of devices"),
    "alike devices are tried once": (UNLIKE[:30], [ask(16), ask(15)], {}, "no combination of devices"),
    "a search without end": (UNLIKE, [ask(21)], {"constraints": [{"distinctAttribute": NUMA}]}, "given up as too long"),
    "a taint": (TAINTED, [ask()], {}, "a device has the untolerated taint broken"),
    "a card and its parts": (partitioned(), [ask(3)], {}, "no combination of devices"),
    "an incomplete pool": ([resource_slice("n0", 2, slices=2)], [ask()], {}, "has 1 of its 2 slices"),
    "a device twice": ([device("d"), device("d")], [ask()], {}, "lists a device twice"),
    "binding conditions": ([device("d", {"bindingConditions": ["up"]})], [ask()], {}, "has bindingConditions, which"),
    "a field of the future": (MIXED, [ask(novelty=1)], {}, "the field novelty is not supported"),
}


@pytest.mark.parametrize(("supply", "asks", "sections", "want"), WAITS.values(), ids=list(WAITS))
def test_why_a_claim_waits(supply, asks, sections, want):
    world = one_pod(supply, *asks, **sections).add(gang("other", 1)).run()
    assert want in world.why("j-w-0")
    assert (world.running(), world.devices()) == ({"other": 1}, {})


def test_a_gang_gets_all_its_devices_or_none_and_the_next_gets_them_once_they_are_freed():
    world = cluster(2, 2, gang("big", 5, **uses("one")), gang("a", 2, **uses("two")), gang("b", 4, **uses("one"))).run()
    assert world.devices() == {"a-w-0-c0": ["n0/gpu-0", "n0/gpu-1"], "a-w-1-c0": ["n1/gpu-0", "n1/gpu-1"]}
    assert "needs 1 of class gpu: 0 of 2 that match are free" in world.why("b-w-0")
    world.controller_runs = False
    assert world.finish("a-w-0", "a-w-1").run().running() == {}
    assert world.control().run().running() == {"b": 4}
    assert world.engine.next_deadline() is None


def test_a_pod_leaves_the_only_device_that_suits_another_of_its_gang():
    group, *_ = gang("j", 2)
    pods = pod("j-w-0", "j", **uses("one")), pod("j-w-1", "j", **uses("h100"))
    world = cluster(1, MIXED[::-1], template("h100", ask(1, H100)), group, *pods).run()
    assert world.devices() == {"j-w-0-c0": ["n0/a1"], "j-w-1-c0": ["n0/h0"]}


def test_a_pod_starts_when_what_it_lacks_comes():
    world = DraWorld(nodes(1), gang("j", 1, **uses("one", claims=["c"]))).run()
    for want, remedy in (
        ('resourceclaimtemplate "one" not found', template("one")),
        ('resourceclaim "c" not found', claim("c")),
        ("device class gpu does not exist", device_class()),
        ("none matches", resource_slice("n0", 2)),
    ):
        assert want in world.why("j-w-0")
        world.add(remedy).run()
    assert world.devices() == {"c": ["n0/gpu-1"], "j-w-0-c0": ["n0/gpu-0"]}


def test_pods_share_a_claim_on_a_node_that_has_room_for_the_whole_gang():
    supply = [node("n0", cpu=64), node("n1"), resource_slice("n0", 1), resource_slice("n1", 1), device_class()]
    filler = gang("filler", 1, cpu=62, nodeSelector=None)
    world = DraWorld(supply, filler, claim("c"), gang("j", 3, cpu=2, **uses(claims=["c"]))).run()
    assert (set(world.placed("j").values()), world.devices()) == ({"n1"}, {"c": ["n1/gpu-0"]})
    world.add(gang("late", 1, cpu=2, **uses(claims=["c"])), gang("later", 1, cpu=2, **uses(claims=["c"]))).run()
    assert world.placed("late") == {"late-w-0": "n1"}
    assert "1 resourceclaim not available on the node" in world.why("later-w-0")
    assert len(world.claims()["c"].consumers) == 4


def test_a_gang_with_a_shared_claim_tries_other_nodes_than_the_best():
    supply = [node("n0", pods=2), node("n1"), resource_slice("n0", 1), resource_slice("n1", 1), device_class()]
    world = DraWorld(supply, claim("c"), gang("j", 3, **uses(claims=["c"]))).run()
    assert world.devices() == {"c": ["n1/gpu-0"]}


def test_a_claim_has_at_most_256_consumers():
    world = cluster(1, 1, claim("c"), gang("a", 1, **uses(claims=["c"]))).run()
    others = tuple(Consumer(f"u{n}", f"x{n}", "widgets") for n in range(255))
    world.change_claim("c", consumers=(*world.claims()["c"].consumers, *others))
    assert "is in use by 256 pods" in world.add(gang("b", 1, **uses(claims=["c"]))).run().why("b-w-0")


def test_devices_on_the_network_serve_the_nodes_that_reach_them():
    racks = [node(name, labels={"rack": name[0]}) for name in ("a0", "b0", "b1")]
    fabric = resource_slice(None, 3, nodeSelector=RACK)
    world = DraWorld(racks, fabric, device_class(), template("one"), gang("j", 4, 3, **uses("one"))).run()
    assert set(world.placed().values()) == {"b0", "b1"}
    assert sorted(world.devices().values()) == [[f"fabric/gpu-{n}"] for n in range(3)]
    assert world.allocation("j-w-0-c0")["nodeSelector"] == RACK
    world.add(resource_slice(None, 1, pool="far", allNodes=True)).run()
    assert "nodeSelector" not in world.allocation("j-w-3-c0")


def test_a_claim_combines_the_devices_of_a_node_with_those_on_the_network():
    ports = resource_slice(None, [device("p0"), device("p1")], driver="nic.example.com", allNodes=True)
    both = ports, device_class("nic", 'device.driver == "nic.example.com"'), template("both", ask(), ask(of="nic"))
    world = cluster(3, 1, *both, gang("j", 3, 1, **uses("both"))).run()
    assert sorted(world.devices().values()) == [["n0/gpu-0", "fabric/p0"], ["n1/gpu-0", "fabric/p1"]]
    world.add(resource_slice(None, 1, pool="far", allNodes=True), gang("k", 1, **uses("two"))).run()
    assert world.devices("k") == {"k-w-0-c0": ["n2/gpu-0", "far/gpu-0"]}


def test_an_allocation_carries_the_configuration_of_its_class_and_of_the_chosen_requests():
    config = [opaque("all"), opaque("unused", requests=["r0/a0"]), opaque("used", requests=["r0"])]
    wanted = claim("c", [ask(9), ask()], config=config), gang("j", 1, **uses(claims=["c"]))
    world = cluster(1, 1, device_class(config=[opaque("class")]), *wanted).run()
    assert world.allocation("c") == {
        "devices": {
            "results": [{"request": "r0/a1", "driver": DRIVER, "pool": "n0", "device": "gpu-0"}],
            "config": [
                opaque("class", source="FromClass", requests=["r0/a1"]),
                opaque("all", source="FromClaim"),
                opaque("used", source="FromClaim", requests=["r0"]),
            ],
        },
        "nodeSelector": {
            "nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n0"]}]}]
        },
    }


def test_access_for_an_administrator_neither_needs_nor_takes_a_free_device():
    watcher = template("watch", ask("All", adminAccess=True)), gang("b", 1, **uses("watch"))
    world = cluster(1, 2, gang("a", 1, **uses("one")), *watcher, gang("c", 1, **uses("one"))).run()
    assert world.devices() == {"a-w-0-c0": ["n0/gpu-0"], "b-w-0-c0": ["n0/gpu-0", "n0/gpu-1"], "c-w-0-c0": ["n0/gpu-1"]}


def test_shares_of_a_device_are_rounded_by_its_policy_and_never_exceed_it():
    policy = {"default": "10Gi", "validRange": {"min": "10Gi", "step": "10Gi"}}
    card = device("d", SHAREABLE | {"capacity": {"memory": {"value": "80Gi", "requestPolicy": policy}}})
    share = template("share", ask(capacity={"requests": {"memory": "25Gi"}}))
    jobs = gang("a", 3, 1, **uses("share")), gang("b", 3, 1, **uses("one"))
    world = cluster(1, [card], share, jobs[0]).run().restart().add(jobs[1]).run()
    assert world.running() == {"a": 2, "b": 2}
    (result,) = world.allocation("a-w-0-c0")["devices"]["results"]
    assert result["consumedCapacity"] == {"memory": "30Gi"}
    assert world.queues["default"].allocated["memory.deviceclass/gpu"] == 50 * 2**30


def test_each_device_is_tested_once_for_an_expression(monkeypatch):
    tested, test = [], CelSelector.test
    monkeypatch.setattr(CelSelector, "test", lambda self, each: tested.append(each.id) or test(self, each))
    assert cluster(3, 4, gang("a", 4, **uses("two")), gang("b", 4, **uses("one"))).run().running() == {"a": 4, "b": 4}
    assert len(tested) == len(set(tested)) == 12


def test_a_refused_bind_leaves_its_device_to_others():
    jobs = gang("a", 1, **uses("one")), gang("b", 1, **uses("one"))
    world = cluster(1, 1, *jobs, refuse=lambda name: name == "a-w-0").run()
    assert world.devices() == {"b-w-0-c0": ["n0/gpu-0"]}


def test_a_claim_that_was_allocated_just_before_a_crash_is_used_or_else_freed():
    world = cluster(2, 1, gang("a", 2, cpu=8, **uses("one")), refuse=lambda _: "crash").run(0)
    assert (world.placed(), len(world.devices())) == ({}, 2)
    world.refuse = lambda _: False
    squatter = gang("squatter", 1, cpu=8, nodeName="n0")
    world.restart().add(squatter, node("n2"), resource_slice("n2", 1)).run()
    assert world.placed("a") == {}
    assert set(world.run(GRACE_SECONDS).placed("a").values()) == {"n1", "n2"}


def test_a_job_that_no_node_has_devices_for_holds_no_quota():
    world = cluster(1, 1, gang("a", 1, cpu=8, group={"minResources": {"cpu": "8"}}, **uses("two"))).run()
    assert "nothing is set aside for the group" in world.groups["a"].why_not


def test_nothing_is_allocated_on_a_kind_that_cannot_be_read_or_with_the_gate_off():
    world = cluster(1, 2, gang("a", 1, **uses("one"))).tell(Readability(SliceInfo, False)).run()
    assert "cannot read resourceslices" in world.why("a-w-0")
    assert world.tell(Readability(SliceInfo, True)).run().running() == {"a": 1}
    world.tell(ClaimsOff()).add(gang("b", 1, **uses("one"))).run()
    assert "feature gate DynamicResourceAllocation" in world.why("b-w-0")


def low(name, **fields):
    return gang(name, 1, group={"priorityClassName": "low"}, **fields)


def high(size, **fields):
    return gang("high", size, group={"priorityClassName": "high"}, **fields)


def preempting(for_claims=True):
    arguments = {"predicates": {"dynamicresources.evictForClaims": True}} if for_claims else None
    return configuration(EVICTING, [["priority", "conformance"], ["gang", "predicates"]], arguments)


@pytest.mark.parametrize("cpu", [None, 1, 8])
def test_by_default_nobody_is_evicted_for_a_claim(cpu):
    world = cluster(1, 1, low("a", cpu=cpu, **uses("one")), config=preempting(for_claims=False)).run()
    assert world.add(high(1, cpu=cpu, **uses("one"))).run().evictions == []
    assert "cannot allocate all claims" in world.why("high-w-0") or cpu == 8
    assert world.finish("a-w-0").run().running() == {"high": 1}


def test_a_pod_whose_devices_are_free_still_evicts_for_room():
    world = cluster(1, 2, low("a", cpu=8, **uses("one")), config=preempting(for_claims=False)).run()
    assert world.add(high(1, **uses("one"))).run().let_go().run().running() == {"high": 1}


def test_a_device_that_another_scheduler_gave_out_for_an_extended_resource_is_not_given_again():
    result = {"request": "container-0-request-0", "driver": DRIVER, "pool": "n0", "device": "gpu-0"}
    status = {"allocation": {"devices": {"results": [result]}}}
    backed = device_class(extendedResourceName="nvidia.com/gpu")
    world = cluster(1, 2, backed, claim("implicit") | {"status": status}, gang("plain", 1, gpu=1))
    world.add(gang("a", 1, **uses("one")), gang("b", 1, **uses("one"))).run()
    assert world.devices() == {"implicit": ["n0/gpu-0"], "a-w-0-c0": ["n0/gpu-1"]}
    assert "Insufficient nvidia.com/gpu" in world.why("plain-w-0")


def test_preemption_frees_just_the_devices_needed_and_holds_them_until_kubernetes_has():
    world = cluster(1, 3, *(low(name, **uses("one")) for name in "abc"), low("cpu"), config=preempting()).run()
    world.add(high(2, **uses("one")), low("late", **uses("one"))).run()
    assert len(world.evictions) == 2
    assert "cpu-w-0" not in world.evictions
    world.controller_runs = False
    assert world.let_go().run().placed("high") == {}
    assert world.restart().run().control().run().running().keys() - set("abc") == {"cpu", "high"}
    assert len(world.evictions) == 2


def test_nobody_is_evicted_for_a_device_that_would_stay_allocated():
    keeper = gang("keeper", 1, group={"priorityClassName": "high"}, **uses(claims=["c"]))
    world = cluster(1, 1, claim("c"), low("a", **uses(claims=["c"])), keeper, config=preempting()).run()
    assert world.add(high(1, **uses("one"))).run().evictions == []
    world.finish("keeper-w-0").add(low("b", **uses(claims=["c"]))).run()
    world.let_go().run().let_go().run()
    assert world.devices() == {"high-w-0-c0": ["n0/gpu-0"]}


def test_a_gang_keeps_the_device_of_a_lost_pod_for_its_replacement():
    world = cluster(1, 2, gang("a", 2, **uses("one")), gang("b", 1, **uses("one"))).run()
    assert world.remove("Pod", "a-w-1").run().running() == {"a": 1}
    assert world.add(gang("a", 2, **uses("one"))[2]).run().running() == {"a": 2}


def test_a_gang_that_has_waited_long_has_devices_drained_for_it():
    config = configuration(arguments={"reservation": {}})
    world = cluster(1, 2, gang("a", 1, **uses("one")), gang("b", 1, **uses("one")), config=config).run()
    world.add(gang("big", 2, **uses("one"))).run().add(gang("small", 1, **uses("one"))).run()
    assert world.finish("a-w-0").run().running() == {"b": 1}
    assert world.finish("b-w-0").run().running() == {"big": 2}
