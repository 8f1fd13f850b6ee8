"""Who is evicted, and who is not."""

import pytest

from pumice.api import keys
from tests.scheduler.eviction.arena import PREEMPT, RECLAIM, Arena, job, tiers
from tests.scheduler.world import GPU, configuration, node, nodes, partitioned, pod, queue

HOST = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
UNTOUCHABLE = {keys.PREEMPTABLE: "false"}


def port(number=80):
    return [{"name": "c", "ports": [{"hostPort": number}], "resources": {"requests": {"cpu": "1"}}}]


def terms(side, app, key):
    return {side: {REQUIRED: [{"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}]}}


def zoned(*zones, **size):
    return [node(f"n{i}", labels={"zone": zone, HOST: f"n{i}"}, **size) for i, zone in enumerate(zones)]


def in_namespace(objects, namespace):
    return [{**each, "metadata": {**each["metadata"], "namespace": namespace}} for each in objects]


def running(objects, node_name):
    group, *pods = objects
    group["spec"]["priorityClassName"] = "low"
    owned = job("any", len(pods), on=[node_name] * len(pods))[1]
    for each in pods:
        each["metadata"]["ownerReferences"], each["status"] = owned["metadata"]["ownerReferences"], owned["status"]
        each["spec"]["nodeName"] = node_name
    return objects


# The cluster and its jobs, with the claimant named "urgent"; the pods that each group loses.
PREEMPTIONS = {
    "free room and evictions combine": (
        [node("n0", gpu=4), job("a", 1, on=["n0"], gpu=2), job("urgent", 1, "high", gpu=4)],
        {"a": 1},
    ),
    "one large gang rather than two small ones": (
        [
            *nodes(4, gpu=1),
            *(job(name, 1, "lowest", on=[on], gpu=1) for name, on in (("a", "n0"), ("b", "n1"))),
            job("large", 2, "mid", on=["n2", "n3"], gpu=1),
            job("urgent", 2, "high", gpu=1),
        ],
        {"large": 2},
    ),
    "the lowest priority": (
        [
            *nodes(3, gpu=1),
            *(job(rank, 1, rank, on=[f"n{i}"], gpu=1) for i, rank in enumerate(("mid", "lowest", "low"))),
            job("urgent", 1, "high", gpu=1),
        ],
        {"lowest": 1},
    ),
    "the fewest pods": (
        [
            *nodes(2, gpu=4),
            job("few", 2, on=["n1"] * 2, gpu=2),
            job("many", 4, on=["n0"] * 4, gpu=1),
            job("urgent", 1, "high", gpu=4),
        ],
        {"few": 2},
    ),
    "the youngest of equals": (
        [
            *nodes(2, gpu=1),
            job("old", 1, on=["n0"], gpu=1),
            job("young", 1, on=["n1"], gpu=1),
            job("urgent", 1, "high", gpu=1),
        ],
        {"young": 1},
    ),
    "surplus pods before a gang of lower priority": (
        [
            node("n0", gpu=4),
            job("elastic", 3, "mid", minimum=1, on=["n0"] * 3, gpu=1),
            job("a", 1, "lowest", on=["n0"], gpu=1),
            job("urgent", 2, "high", gpu=1),
        ],
        {"elastic": 2},
    ),
    "no surplus pod once a broken gang has made room enough": (
        [
            node("n0", gpu=5),
            job("elastic", 2, minimum=1, on=["n0"] * 2, gpu=1),
            job("a", 3, on=["n0"] * 3, gpu=1),
            job("urgent", 3, "high", gpu=1),
        ],
        {"a": 3},
    ),
    "a broken gang goes whole": (
        [*nodes(3, gpu=1), job("a", 3, on=["n0", "n1", "n2"], gpu=1), job("urgent", 1, "high", gpu=1)],
        {"a": 3},
    ),
    "but not if nobody would create its pods again": (
        [*nodes(3, gpu=1), job("a", 3, on=["n0", "n1", "n2"], owned=False, gpu=1), job("urgent", 1, "high", gpu=1)],
        {"a": 1},
    ),
    "a spare subgroup goes whole, and alone": (
        [node("n0", gpu=6), running(partitioned("a", 3, 2, 2, gpu=1), "n0"), job("urgent", 1, "high", gpu=1)],
        {"a": 2},
    ),
    "only for the claimant's minimum": (
        [
            *nodes(2, gpu=1),
            *(job(f"a{i}", 1, on=[f"n{i}"], gpu=1) for i in range(2)),
            job("urgent", 2, "high", minimum=1, gpu=1),
        ],
        {"a1": 1},
    ),
    "for quota, where the nodes have room": (
        [
            node("n0", gpu=8),
            queue("q", capability={GPU: "3"}),
            job("a", 1, queue="q", on=["n0"], gpu=2),
            job("b", 1, "lowest", queue="q", on=["n0"], cpu=1),
            job("urgent", 1, "high", queue="q", gpu=2, group={"minResources": {GPU: "2"}}),
        ],
        {"a": 1},
    ),
    "for a host port": (
        [
            node("n0"),
            job("a", 1, on=["n0"], containers=port()),
            job("b", 1, "lowest", on=["n0"], cpu=1),
            job("urgent", 1, "high", containers=port()),
        ],
        {"a": 1},
    ),
    "for an anti-affinity, on another node of the zone": (
        [
            *zoned("east", "east"),
            job("a", 1, on=["n1"], cpu=1, labels={"app": "a"}),
            job("urgent", 1, "high", cpu=1, nodeSelector={HOST: "n0"}, affinity=terms("podAntiAffinity", "a", "zone")),
        ],
        {"a": 1},
    ),
    "in the one zone that holds a gang which must stay together": (
        [
            *zoned("east", "west", "west", gpu=1),
            *(job(f"a{i}", 1, rank, on=[f"n{i}"], gpu=1) for i, rank in enumerate(("lowest", "low", "low"))),
            job("urgent", 2, "high", gpu=1, labels={"app": "u"}, affinity=terms("podAffinity", "u", "zone")),
        ],
        {"a1": 1, "a2": 1},
    ),
    "one node for each of a gang that must keep apart": (
        [
            *zoned("east", "east", gpu=2),
            *(
                job(f"a{i}", 1, rank, on=[f"n{i // 2}"], gpu=1)
                for i, rank in enumerate(("lowest", "lowest", "low", "mid"))
            ),
            job("urgent", 2, "high", gpu=1, labels={"app": "u"}, affinity=terms("podAntiAffinity", "u", HOST)),
        ],
        {"a1": 1, "a2": 1},
    ),
    "on a node that the claimant may use": (
        [
            *zoned("east", "west", gpu=1),
            job("a", 1, "lowest", on=["n0"], gpu=1),
            job("b", 1, on=["n1"], gpu=1),
            job("urgent", 1, "high", gpu=1, nodeSelector={"zone": "west"}),
        ],
        {"b": 1},
    ),
}


@pytest.mark.parametrize("action", ["preempt", "gangpreempt"])
@pytest.mark.parametrize(("objects", "losses"), PREEMPTIONS.values(), ids=PREEMPTIONS)
def test_victims(objects, losses, action):
    arena = Arena(*objects, actions=PREEMPT.replace("preempt", action)).run()
    assert arena.losses() == losses
    assert arena.terminate(recreate=False).run().running().get("urgent")
    assert arena.losses() == losses
    assert not arena.faults


NO_POD, TOO_FEW = "There is no pod that it may preempt.", "would not make room for all of it"
# What is on two nodes of one GPU; the claimant; what its status adds.
REFUSALS = {
    "equal priority": ([job("a", 2, "high", on=["n0", "n1"], gpu=1)], {}, NO_POD),
    "another queue": ([queue("q"), job("a", 2, queue="q", on=["n0", "n1"], gpu=1)], {}, NO_POD),
    "pods that say no": ([job("a", 2, on=["n0", "n1"], gpu=1, annotations=UNTOUCHABLE)], {}, NO_POD),
    "a group that says no": ([job("a", 2, on=["n0", "n1"], gpu=1, group={"annotations": UNTOUCHABLE})], {}, NO_POD),
    "system pods": ([in_namespace(job("a", 2, on=["n0", "n1"], gpu=1), "kube-system")], {}, NO_POD),
    "half of the room is nobody's to take": (
        [job("a", 1, on=["n0"], gpu=1), pod("foreign", gpu=1, nodeName="n1")],
        {},
        TOO_FEW,
    ),
    "a policy of Never": ([job("a", 2, on=["n0", "n1"], gpu=1)], {"preemptionPolicy": "Never"}, "is Never"),
    "the claimant needs the very pod beside it": (
        [job("a", 2, on=["n0", "n1"], gpu=1, labels={"app": "a"})],
        {"affinity": terms("podAffinity", "a", HOST)},
        TOO_FEW,
    ),
}


@pytest.mark.parametrize(("objects", "fields", "why"), REFUSALS.values(), ids=REFUSALS)
def test_nobody_is_evicted_and_the_status_says_why(objects, fields, why):
    arena = Arena(zoned("east", "east", gpu=1), *objects, job("urgent", 2, "high", gpu=1, **fields)).run(10)
    assert not arena.evictions
    assert not arena.nominations()
    assert why in arena.groups["urgent"].why_not
    assert arena.engine.next_deadline() is None


def test_a_gang_with_a_protected_pod_loses_only_what_is_needed():
    victim = job("a", 3, on=["n0", "n1", "n2"], gpu=1)
    victim[1]["metadata"]["annotations"] |= UNTOUCHABLE
    assert Arena(nodes(3, gpu=1), victim, job("urgent", 1, "high", gpu=1)).run().evictions == ["a-w-2"]


def test_surplus_leaves_each_role_its_minimum_and_takes_the_last_pods():
    victim = job("a", 4, minimum=2, on=["n0"] * 4, gpu=1, group={"minTaskMember": {"ps": 1}})
    victim[4]["metadata"]["annotations"][keys.TASK_SPEC] = "ps"
    arena = Arena(node("n0", gpu=4), victim, job("urgent", 2, "high", gpu=1)).run()
    assert sorted(arena.evictions) == ["a-w-1", "a-w-2"]


def test_an_eviction_names_victim_beneficiary_and_reason():
    arena = Arena(nodes(2, gpu=1), job("a", 2, on=["n0", "n1"], gpu=1), job("urgent", 1, "high", gpu=1)).run()
    needed, companion = arena.eviction_records()
    assert (needed.why, needed.beneficiary.key.name) == ("preempt", "urgent")
    assert needed.detail == "its job's priority is 10, and the claimant's 100"
    assert "goes whole" in companion.detail


def test_where_the_gang_plugin_has_a_say_only_the_gang_actions_break_gangs():
    def losses(action, **arguments):
        config = configuration(f"allocate, {action}", [["priority", "gang"], ["predicates"]], **{action: arguments})
        objects = nodes(2, gpu=1), job("a", 2, on=["n0", "n1"], gpu=1), job("urgent", 1, "high", gpu=1)
        return Arena(*objects, config=config).run().losses()

    assert losses("preempt") == {}
    assert losses("gangpreempt") == {"a": 2}
    assert losses("gangpreempt", allowWholeBundle=False) == {}


@pytest.mark.parametrize(("rank", "losses"), [("high", {"a": 1}), ("top", {})])
def test_a_later_tier_may_offer_an_equal_priority_but_never_a_higher_one(rank, losses):
    config = configuration(PREEMPT, [["priority", "gang", "conformance"], ["drf", "predicates"]])
    objects = node("n0", gpu=4), job("a", 4, rank, minimum=1, on=["n0"] * 4, gpu=1), job("urgent", 1, "high", gpu=1)
    assert Arena(*objects, config=config).play().losses() == losses


def test_without_the_gang_plugins_say_a_job_preempts_for_all_its_pods():
    config = configuration(PREEMPT, [["priority"], [{"name": "gang", "enablePreemptable": False}, "predicates"]])
    victims = [job(f"a{i}", 1, on=[f"n{i}"], gpu=1) for i in range(4)]
    arena = Arena(nodes(4, gpu=1), *victims, job("urgent", 3, "high", minimum=1, gpu=1), config=config).play()
    assert arena.running() == {"urgent": 3, "a0": 1}
    assert len(arena.evictions) == 3


def test_a_pod_of_higher_priority_replaces_a_surplus_pod_of_its_own_job():
    config = configuration(PREEMPT, [["priority"], ["gang", "predicates"]])
    own = job("a", 3, minimum=1, on=["n0"] * 2, gpu=1)
    own[3]["metadata"]["annotations"][keys.TASK_PRIORITY] = "5"
    arena = Arena(node("n0", gpu=2), own, config=config).play()
    assert (arena.evictions, sorted(arena.placed())) == (["a-w-1"], ["a-w-0", "a-w-2"])


def shares(a, b, **spec):
    return [queue("a", deserved={GPU: str(a)}, **spec), queue("b", deserved={GPU: str(b)})]


def singles(name, count, rank="low"):
    return [each for i in range(count) for each in job(f"{name}{i}", 1, rank, queue=name, on=["n0"], gpu=1)]


# On one node of 4 GPUs. How many pods queue a loses to the claimant in queue b.
RECLAIMS = {
    "down to the lender's share": ([shares(2, 2), singles("a", 4, "top"), job("c", 2, queue="b", gpu=1)], 2),
    "not for more than the claimant's share": ([shares(2, 2), singles("a", 4), job("c", 3, queue="b", gpu=1)], 0),
    "not from a queue within its share": ([shares(4, 2), singles("a", 4), job("c", 1, queue="b", gpu=1)], 0),
    "not from an unreclaimable queue": (
        [shares(2, 2, reclaimable=False), singles("a", 4), job("c", 1, queue="b", gpu=1)],
        0,
    ),
    "not for a queue whose share names nothing that it asks for": (
        [queue("a"), queue("b", deserved={"memory": "1Gi"}), singles("a", 4), job("c", 1, queue="b", gpu=1)],
        0,
    ),
    "a gang goes whole only if its queue keeps its share": (
        [shares(2, 2), job("a", 4, queue="a", on=["n0"] * 4, gpu=1), job("c", 1, queue="b", gpu=1)],
        1,
    ),
    "as here": (
        [
            shares(2, 2),
            singles("a", 2, "top"),
            job("a", 2, queue="a", on=["n0"] * 2, gpu=1),
            job("c", 1, queue="b", gpu=1),
        ],
        2,
    ),
}


@pytest.mark.parametrize("action", ["reclaim", "gangreclaim"])
@pytest.mark.parametrize(("objects", "lost"), RECLAIMS.values(), ids=RECLAIMS)
def test_reclaim(objects, lost, action):
    config = configuration(RECLAIM.replace("reclaim", action), tiers("capacity"))
    arena = Arena(node("n0", gpu=4), *objects, config=config).play()
    assert len(arena.evictions) == lost
    assert ("c" in arena.running()) == bool(lost)
    assert not arena.faults


def test_reclaim_takes_from_the_queue_of_lowest_priority():
    queues = queue("a", priority=1), queue("z"), queue("b", deserved={GPU: "2"})
    objects = singles("a", 2, "lowest"), singles("z", 2, "top"), job("c", 1, queue="b", gpu=1)
    arena = Arena(node("n0", gpu=4), *queues, *objects, config=configuration(RECLAIM, tiers("capacity"))).play()
    assert arena.losses() == {"z1": 1}


@pytest.mark.parametrize("actions", [PREEMPT, RECLAIM])
def test_what_a_job_could_take_counts_towards_admitting_it(actions):
    name, asks = "a" if actions == PREEMPT else "b", {"minResources": {GPU: "2"}}
    group, *pods = job("urgent", 2, "high", queue=name, gpu=1, group=asks)
    objects = node("n0", gpu=4), queue("a"), queue("b"), singles("a", 4), group
    assert Arena(*objects, actions="enqueue, allocate").run().phase("urgent") == "Pending"
    arena = Arena(*objects, actions=actions).run()
    assert (arena.phase("urgent"), arena.evictions) == ("Inqueue", [])
    assert arena.add(pods).play().running()["urgent"] == 2
