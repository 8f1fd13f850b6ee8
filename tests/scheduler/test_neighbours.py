"""Pod affinity, topology spread and image locality, case by case."""

from collections import Counter

import pytest

from pumice_scheduler.engine.facts.catalog import Readability
from pumice_scheduler.engine.facts.selectors import NamespaceInfo
from pumice_scheduler.engine.search import NodeSearch
from tests.scheduler import storage
from tests.scheduler.neighbours import HOST, ZONE, constraint, namespace, spread, term, ties
from tests.scheduler.world import World, configuration, gang, node, partitioned, pod, pod_group

X, Y = {"app": "x"}, {"app": "y"}
IN_TEAM = {"namespaceSelector": {"matchLabels": {"team": "t"}}}
TAINTED = [{"key": "k", "effect": "NoSchedule"}]


def host(name, **fields):
    """Its zone is the first letter of its name."""
    return node(name, labels={HOST: name, ZONE: name[0]}, **fields)


def hosts(names, **fields):
    return [host(name, **fields) for name in names.split()]


def on(node_name, labels=None, name=None, **fields):
    fields = {"cpu": None, **fields}
    return pod(name or f"on-{node_name}", schedulerName="other", nodeName=node_name, labels=labels, **fields)


def zones(world, prefix=""):
    return Counter(name[0] for name in world.placed(prefix).values())


def with_image(raw, name, mebibytes):
    return raw | {"status": raw["status"] | {"images": [{"names": ["sha", name], "sizeBytes": mebibytes * 2**20}]}}


def service(name, labels):
    return {"kind": "Service", "metadata": {"name": name, "namespace": "default"}, "spec": {"selector": labels}}


CLUSTER = hosts("a1 a2 b1 b2")
EVEN = spread(constraint(ZONE, X))
WHERE = {
    "affinity": ([on("b2", X)], ties(near=[term(ZONE, X)]), "b1"),
    "only a pod that meets every term counts": (
        [on("a1", X), on("a2", {"tier": "1"}), on("b2", X | {"tier": "1"})],
        ties(near=[term(ZONE, X), term(ZONE, {"tier": "1"})]),
        "b1",
    ),
    "the first of its kind matches itself": ([node("0")], {"labels": X, **ties(near=[term(ZONE, X)])}, "a1"),
    "anti-affinity": ([on("a2", X)], ties(far=[term(ZONE, X)]), "b1"),
    "a node without the key is in no domain": ([on("a1", X), on("b1", X), node("c")], ties(far=[term(ZONE, X)]), "c"),
    "another pod's anti-affinity": ([on("a2", **ties(far=[term(ZONE, X)]))], {"labels": X}, "b1"),
    "which is to its own namespace": ([on("a2", namespace="o", **ties(far=[term(ZONE, X)]))], {"labels": X}, "a1"),
    "or to those that it names": (
        [on("a2", namespace="o", **ties(far=[term(ZONE, X, namespaces=["default"])]))],
        {"labels": X},
        "b1",
    ),
    "a namespaceSelector": (
        [namespace("o", team="t"), on("a2", X, namespace="o"), on("b2", X)],
        ties(far=[term(ZONE, X, **IN_TEAM)]),
        "b1",
    ),
    "an empty one is all namespaces": (
        [on("a2", X, namespace="o")],
        ties(far=[term(ZONE, X, namespaceSelector={})]),
        "b1",
    ),
    "an absent labelSelector selects nobody": ([on("a2", X)], ties(far=[term(ZONE, None)]), "a1"),
    "all jobs but one's own": (
        [on("a2", Y), on("b2", X)],
        ties(far=[term(ZONE, [("app", "Exists"), ("app", "NotIn", "x")])]),
        "b1",
    ),
    "spread": ([on("a2", X)], {"labels": X, **EVEN}, "b1"),
    "a pod that it does not select adds no skew": ([on("a2", X)], EVEN, "a1"),
    "matchLabelKeys": (
        [on("a2", X | {"v": "1"})],
        {"labels": X | {"v": "2"}, **spread(constraint(ZONE, X, matchLabelKeys=["v"]))},
        "a1",
    ),
    "zones that the pod cannot select do not count": (
        [on("a2", X)],
        {"labels": X, "nodeSelector": {ZONE: "a"}, **EVEN},
        "a1",
    ),
    "nor tainted ones, if it says so": (
        [host("c1", taints=TAINTED), on("a2", X), on("b2", X)],
        {"labels": X, **spread(constraint(ZONE, X, nodeTaintsPolicy="Honor"))},
        "a1",
    ),
    "preferred affinity": ([on("b2", X)], ties(likes=[(1, term(HOST, X))]), "b2"),
    "preferred anti-affinity": ([on("a2", X)], ties(dislikes=[(1, term(ZONE, X))]), "b1"),
    "another pod's preference": ([on("b2", **ties(likes=[(1, term(HOST, X))]))], {"labels": X}, "b2"),
    "its requirement is none": ([on("b2", **ties(near=[term(HOST, X)]))], {"labels": X}, "a1"),
    "soft spread": ([on("a2", X)], spread(constraint(ZONE, X, soft=True)), "b1"),
    "which does not block": ([], spread(constraint("rack", X, soft=True)), "a1"),
    "the pods of a Service spread unasked": ([service("s", X), on("a2", X)], {"labels": X}, "b1"),
    "those of another do not": ([service("s", X | {"v": "1"}), on("a2", X)], {"labels": X}, "a1"),
    "an image": ([with_image(host("c1"), "big:1", 900)], {"containers": [{"name": "c", "image": "big:1"}]}, "c1"),
    "no tag is latest": (
        [with_image(host("c1"), "r:5000/big:latest", 900)],
        {"containers": [{"name": "c", "image": "r:5000/big"}]},
        "c1",
    ),
    "a small one": ([with_image(host("c1"), "tiny:1", 90)], {"containers": [{"name": "c", "image": "tiny:1"}]}, "a1"),
}


@pytest.mark.parametrize(("others", "fields", "want"), WHERE.values(), ids=list(WHERE))
def test_where_a_pod_goes(others, fields, want):
    assert World(CLUSTER, others, gang("j", 1, **fields)).run().placed("j") == {"j-w-0": want}


SKEWED = "node(s) didn't match pod topology spread constraints"
WHY_NOT = {
    "affinity": ([], ties(near=[term(ZONE, X)]), "4 node(s) didn't match pod affinity rules"),
    "both ways of anti-affinity": (
        [on("a1", X), on("b1", **ties(far=[term(ZONE, Y)]))],
        {"labels": Y, **ties(far=[term(ZONE, X)])},
        "2 node(s) didn't match pod anti-affinity rules, 2 node(s) didn't satisfy existing pods anti-affinity rules",
    ),
    "no such label": ([], spread(constraint("rack", X)), f"4 {SKEWED} (missing required label)"),
    "too few domains": (
        [on("a1", X), on("b1", X)],
        {"labels": X, **spread(constraint(ZONE, X, minDomains=3))},
        f"4 {SKEWED}",
    ),
    "a zone that it cannot select, if it says so": (
        [on("a1", X)],
        {"labels": X, "nodeSelector": {ZONE: "a"}, **spread(constraint(ZONE, X, nodeAffinityPolicy="Ignore"))},
        f"2 node(s) didn't match Pod's node affinity/selector, 2 {SKEWED}",
    ),
    "a tainted zone": (
        [host("c1", taints=TAINTED), on("a1", X), on("b1", X)],
        {"labels": X, **EVEN},
        f"1 node(s) had untolerated taint(s), 4 {SKEWED}",
    ),
}


@pytest.mark.parametrize(("others", "fields", "want"), WHY_NOT.values(), ids=list(WHY_NOT))
def test_why_a_pod_waits(others, fields, want):
    assert World(CLUSTER, others, gang("j", 1, **fields)).run().why("j-w-0").endswith(f"unavailable: {want}.")


@pytest.mark.parametrize(
    ("switch", "fields"),
    [("PodAffinity", ties(near=[term(ZONE, X)])), ("PodTopologySpread", spread(constraint("rack", X)))],
)
def test_a_rule_can_be_switched_off(switch, fields):
    config = configuration(arguments={"predicates": {f"predicate.{switch}Enable": False}})
    assert World(CLUSTER, gang("j", 1, **fields), config=config).run().placed()


def test_the_pods_of_a_replica_set_spread_unasked():
    owner = {
        "kind": "ReplicaSet",
        "metadata": {"name": "r", "namespace": "default"},
        "spec": {"selector": {"matchLabels": X}},
    }
    group, member = gang("j", 1, labels=X)
    member["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": "r", "controller": True}]
    assert World(CLUSTER, owner, on("a2", X), group, member).run().placed("j") == {"j-w-0": "b1"}


SHUNS_X, SHUNS_TEAM = ties(far=[term(ZONE, X)]), ties(far=[term(ZONE, X, **IN_TEAM)])
WAKES = {
    "the wanted pod comes": ([], ties(near=[term(ZONE, X)]), lambda world: world.add(on("a1", X))),
    "or is scheduled": ([], ties(near=[term(ZONE, X)]), lambda world: world.add(gang("k", 1, labels=X))),
    "or gets its label": ([on("a1")], ties(near=[term(ZONE, X)]), lambda world: world.add(on("a1", X))),
    "the shunned pod ends": ([on("a1", X)], SHUNS_X, lambda world: world.finish("on-a1")),
    "or loses its label": ([on("a1", X)], SHUNS_X, lambda world: world.add(on("a1", Y))),
    "or its namespace does": (
        [namespace("default", team="t"), on("a1", X)],
        SHUNS_TEAM,
        lambda world: world.add(namespace("default")),
    ),
    "the waiting pod loses its label": (
        [on("a1", **SHUNS_X)],
        {"labels": X},
        lambda world: world.change_pod("j-w-0", labels=Y),
    ),
    "a surplus pod begins to terminate": (
        [on("a1", X), host("b1", taints=TAINTED)],
        {"labels": X, **EVEN},
        lambda world: world.change_pod("on-a1", deleting=True),
    ),
    "the emptiest zone fills": (
        [on("a1", X), host("b1", taints=TAINTED)],
        {"labels": X, **EVEN},
        lambda world: world.add(on("b1", X)),
    ),
    "a node changes its zone": ([on("a1", X)], SHUNS_X, lambda world: world.add(node("a1"))),
}


@pytest.mark.parametrize(("others", "fields", "happen"), WAKES.values(), ids=list(WAKES))
def test_a_waiting_pod_starts_when(others, fields, happen):
    world = World(host("a1"), others, gang("j", 1, **fields)).run()
    assert not world.placed("j")
    assert happen(world).run().placed("j") == {"j-w-0": "a1"}


def test_a_terminating_pod_still_repels():
    world = World(host("a1"), on("a1", X), gang("j", 1, **SHUNS_X)).change_pod("on-a1", deleting=True)
    assert not world.run().placed("j")


def test_a_repelled_pod_does_not_hold_up_one_that_differs_only_in_labels():
    world = World(host("a1"), gang("x", 1, labels=X), gang("y", 1, labels=Y), on("a1", **SHUNS_X))
    assert world.run().running() == {"": 1, "y": 1}


def test_no_required_rule_fails_open_while_namespaces_cannot_be_read():
    world = World(
        host("a1"), on("a1", **SHUNS_TEAM), gang("own", 1, **SHUNS_TEAM), gang("x", 1, labels=X), gang("y", 1)
    )
    assert world.tell(Readability(NamespaceInfo, False)).run().running() == {"": 1, "y": 1}
    assert world.why("own-w-0").startswith("SchedulerError: the scheduler cannot read namespaces")
    assert len(world.tell(Readability(NamespaceInfo, True)).run().placed()) == 4


def test_new_images_on_a_node_start_no_cycle_and_count_in_the_next():
    world = World(CLUSTER).run().add(with_image(host("b2"), "big:1", 900)).step()
    assert not any(lap[0] == "cycle" for lap in world.engine.stopwatch.laps)
    world.add(gang("j", 1, containers=[{"name": "c", "image": "big:1"}]))
    assert world.run().placed() == {"j-w-0": "b2"}


def test_members_of_a_gang_keep_apart_or_wait_whole():
    world = World(CLUSTER, gang("j", 5, labels=X, **ties(far=[term(HOST, X)])))
    assert not world.run().placed()
    assert len(set(world.add(host("c1")).run().placed().values())) == 5


def test_members_of_a_gang_spread():
    world = World(hosts("a1 a2 a3 a4 b1 c1"), gang("j", 6, labels=X, **EVEN))
    assert zones(world.run()) == {"a": 2, "b": 2, "c": 2}


@pytest.mark.parametrize(("workers", "want"), [(3, {"a": 4, "b": 3}), (2, {})])
def test_roles_that_fit_different_zones_take_turns_to_keep_their_spread(workers, want):
    cluster = host("a1", cpu=4, memory="4Gi"), host("b1", cpu="900m")
    for_a = [pod(f"j-a-{index}", "j", cpu=1, memory="1Gi", labels=X, **EVEN) for index in range(4)]
    for_b = [pod(f"j-b-{index}", "j", cpu="100m", memory="8Gi", labels=X, **EVEN) for index in range(workers)]
    world = World(*cluster, pod_group("j", 4 + workers), for_a, for_b).run()
    assert zones(world) == want
    assert want or "didn't match pod topology spread constraints" in world.why("j-a-3")


TOGETHER = {"labels": X, **ties(near=[term(ZONE, X)])}
# The node that the first pod likes best is in a zone that is too small.
LOPSIDED = [host("a1", cpu=3), *hosts("b1 b2 b3 b4", cpu=1)]
PACKS_NOT = configuration(arguments={"binpack": {"binpack.weight": 0}})


@pytest.mark.parametrize("minimum", [4, 1])
def test_a_gang_that_keeps_together_gets_a_zone_that_holds_all_of_it(minimum):
    assert zones(World(LOPSIDED, gang("j", 4, minimum, **TOGETHER), config=PACKS_NOT).run()) == {"b": 4}


def test_or_else_the_zone_that_holds_the_most():
    assert zones(World(LOPSIDED, gang("j", 9, 2, **TOGETHER), config=PACKS_NOT).run()) == {"b": 4}


def test_it_waits_while_no_zone_holds_its_minimum():
    world = World(LOPSIDED, gang("j", 5, **TOGETHER))
    assert not world.run().placed()
    assert zones(world.add(host("b5", cpu=1)).run()) == {"b": 5}


def test_the_one_zone_among_many_with_enough_nodes_is_found():
    cluster = [node(f"{zone}-{i}", labels={ZONE: str(zone), HOST: f"{zone}-{i}"}) for zone in range(99) for i in (0, 1)]
    fields = {"labels": X, **ties(near=[term(ZONE, X)], far=[term(HOST, X)])}
    assert zones(World(cluster, hosts("z1 z2 z3"), gang("j", 3, **fields)).run()) == {"z": 3}


def test_a_zone_that_only_seems_to_have_room_is_given_up():
    sizes = [pod(f"j-w-{index}", "j", cpu=cpu, **TOGETHER) for index, cpu in enumerate((3, 3, 2))]
    world = World(hosts("a1 a2", cpu=4), hosts("b1 b2", cpu=4), hosts("c1 c2 c3", cpu=3), pod_group("j", 3), sizes)
    assert zones(world.run()) == {"c": 3}


@pytest.mark.parametrize("minimum", [4, 2])
def test_workers_follow_a_member_that_comes_after_them(minimum):
    workers = gang("j", 3, minimum, **ties(near=[term(ZONE, X)]))
    assert zones(World(LOPSIDED, workers, pod("j-ps-9", "j", labels=X), config=PACKS_NOT).run()) == {"b": 4}


def test_each_partition_gets_a_zone_of_its_own():
    group, *members = partitioned("j", 2, 2, 2)
    for member in members:
        member["spec"] |= ties(near=[term(ZONE, member["metadata"]["labels"])])
    world = World(host("a1", cpu=1), hosts("b1 b2 c1 c2", cpu=1), group, members)
    assert zones(world.run()) == {"b": 2, "c": 2}


def test_the_room_held_for_a_lost_member_keeps_its_anti_affinity():
    world = World(hosts("a1 b1"), gang("j", 2, labels=Y, **ties(far=[term(ZONE, X), term(ZONE, Y)]))).run()
    world.remove("Pod", "j-w-1").add(gang("k", 1, labels=X))
    assert not world.run(5).placed("k")
    assert world.run(20).placed("k") == {"k-w-0": "b1"}


def test_pods_that_differ_in_labels_that_no_required_rule_reads_are_tried_once(monkeypatch):
    tries, place = [], NodeSearch.place
    monkeypatch.setattr(NodeSearch, "place", lambda *args: tries.append(args) or place(*args))
    world = World(host("a1", cpu=0))
    for name in map(str, range(20)):
        fields = ties(far=[term(HOST, X)], dislikes=[(1, term(ZONE, {"job": name}))])
        world.add(service(name, {"job": name}), gang(name, 1, labels=X | {"job": name}, **fields))
    assert len(world.run().waits) == 20
    assert len(tries) <= 2


def test_jobs_that_shun_all_others_count_each_pod_only_thrice_and_are_forgotten():
    world = World(CLUSTER)
    for name in map(str, range(20)):
        others = term(ZONE, [("job", "Exists"), ("job", "NotIn", name)])
        world.add(gang(name, 2, labels={"job": name}, **ties([term(ZONE, {"job": name})], [others])))
    assert world.run().running() == {"0": 2, "1": 2}
    census = world.engine.state.census
    assert {len(rolls) for rolls in census.rolls_of.values()} == {3}
    world.remove("Pod", *world.pods()).run()
    assert not census.rolls
    assert not census.rolls_of


PORT = {"containers": [{"name": "c", "ports": [{"hostPort": 80}]}]}
OBSTRUCTIONS = {
    "none": ([on("b1", X)], SHUNS_X, []),
    "a port": ([on("a1", **PORT), on("a2", **PORT), on("a1", name="idle")], PORT, ["on-a1"]),
    "anti-affinity": (
        [on("a1", **ties(far=[term(HOST, Y)])), on("a2", X)],
        {"labels": Y, **SHUNS_X},
        ["on-a1", "on-a2"],
    ),
    "a pod that cannot go": ([on("a2", X, "kept")], SHUNS_X, None),
    "skew takes the lowest": (
        [on("a1", X, "kept"), on("a1", X, "r"), on("a2", X, "q"), on("a2", X, "p"), on("b1", X), on("b2", X)],
        {"labels": X, **EVEN},
        ["p", "q"],
    ),
    "one pod may serve two rules": (
        [on("a1", X, "q", **PORT), on("a2", X, "p"), on("b1", X)],
        {"labels": X, **EVEN, **PORT},
        ["q"],
    ),
    "a ReadWriteOncePod claim": (
        [*storage.bound("c", mode=storage.ONE_POD), on("b1", **storage.uses("c"))],
        storage.uses("c"),
        ["on-b1"],
    ),
    "an attach limit takes the volume with the fewest users": (
        [
            storage.csi_node("a1", 2),
            *(each for name in "cde" for each in storage.bound(name)),
            *(on("a1", name=name, **storage.uses(claim)) for name, claim in ("pd", "qd", "re")),
        ],
        storage.uses("c"),
        ["r"],
    ),
}


@pytest.mark.parametrize(("others", "fields", "want"), OBSTRUCTIONS.values(), ids=list(OBSTRUCTIONS))
def test_who_must_go_for_a_pod_to_have_a_node(others, fields, want):
    world = World(CLUSTER, others, pod("waits", "no-group", **fields)).run()
    state = world.engine.state
    obstruction = world.engine.run_cycle(print).policy.obstructs(state.tasks[world.pods()["waits"].uid].shape)
    found = obstruction(state.nodes.by_name["a1"], lambda task: None if task.info.key.name == "kept" else task.info.key)
    assert (found and [task.info.key.name for task in found]) == want
