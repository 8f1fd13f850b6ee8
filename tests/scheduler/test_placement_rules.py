import pytest

from pumice.api import keys
from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.inputs import PodInfo
from pumice_scheduler.plugins.binpack import BinPack
from pumice_scheduler.plugins.nodeorder import NodeOrder
from tests.scheduler.world import World, configuration, gang, node, nodes, pod

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
SIDECAR = {"name": "s", "restartPolicy": "Always", "resources": {"requests": {"cpu": "2"}}}
ONLY_A = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]}
ZONES = [node("a", labels={"zone": "east", "gen": "3"}), node("b", labels={"zone": "west", "gen": "5"}), node("c")]


def expression(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}


def needs(*terms):
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}}


def prefers(weight, term):
    return {"affinity": {"nodeAffinity": {PREFERRED: [{"weight": weight, "preference": term}]}}}


def tainted(name, effect):
    return node(name, taints=[{"key": "gpu", "value": "yes", "effect": effect}])


def listens(port, protocol="TCP", address=""):
    ports = [{"containerPort": 1, "hostPort": port, "protocol": protocol, "hostIP": address}]
    return {"containers": [{"name": "c", "ports": ports, "resources": {"requests": {"cpu": "1"}}}]}


def resident(**fields):
    return pod("resident", schedulerName="other", nodeName="a", **fields)


WHERE = {
    "ties go to the first name": (ZONES[::-1], {}, "a"),
    "nodeSelector": (ZONES, {"nodeSelector": {"zone": "west"}}, "b"),
    "NotIn matches a node without the label": (ZONES, needs(expression("zone", "NotIn", "east", "west")), "c"),
    "Gt compares numbers": (ZONES, needs(expression("gen", "Gt", "4")), "b"),
    "terms are ORed": (ZONES, needs(expression("zone", "In", "north"), expression("zone", "In", "west")), "b"),
    "matchFields": (ZONES, needs({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["c"]}]}), "c"),
    "preferred affinity": (ZONES, prefers(1, expression("zone", "In", "west")), "b"),
    "a cordoned node is passed over": ([node("a", unschedulable=True), node("b")], {}, "b"),
    "unless the pod tolerates that": ([node("a", unschedulable=True)], {"tolerations": [{"operator": "Exists"}]}, "a"),
    "NoExecute excludes": ([tainted("a", "NoExecute"), node("b")], {}, "b"),
    "a toleration admits": ([tainted("a", "NoSchedule")], {"tolerations": [{"key": "gpu", "value": "yes"}]}, "a"),
    "PreferNoSchedule is a last resort": ([tainted("a", "PreferNoSchedule"), node("b")], {}, "b"),
    "but is used": ([tainted("a", "PreferNoSchedule")], {}, "a"),
    "another protocol does not clash": ([node("a"), resident(**listens(80, "UDP"))], listens(80), "a"),
    "nor does another address": (
        [node("a"), resident(**listens(80, "TCP", "10.0.0.1"))],
        listens(80, "TCP", "10.0.0.2"),
        "a",
    ),
    "oversubscription adds room": (
        [node("a", cpu=1, annotations={keys.OVERSUBSCRIPTION_CPU: "1000"})],
        {"cpu": 2},
        "a",
    ),
    "a garbled oversubscription is ignored": ([node("a", annotations={keys.OVERSUBSCRIPTION_CPU: "lots"})], {}, "a"),
    "overhead counts": ([node("a", cpu=1), node("b", cpu=2)], {"overhead": {"cpu": "1"}, **prefers(9, ONLY_A)}, "b"),
    "a pod-level request replaces the containers'": (
        [node("a", cpu=2), node("b", cpu=3)],
        {"resources": {"requests": {"cpu": "3"}}, **prefers(9, ONLY_A)},
        "b",
    ),
    "an emptyDir does not block": ([node("a")], {"volumes": [{"name": "v", "emptyDir": {}}]}, "a"),
}


@pytest.mark.parametrize(("cluster", "fields", "want"), WHERE.values(), ids=list(WHERE))
def test_where_a_pod_goes(cluster, fields, want):
    assert World(cluster, gang("j", 1, **fields)).run().placed("j") == {"j-w-0": want}


WHY_NOT = {
    "no nodes": ([], {}, "Unschedulable: 0/0 nodes are unavailable: the cluster has no nodes."),
    "each node is charged to its first lack": (
        [node("a", cpu=1), node("b", memory="1Gi"), node("c", cpu=2, memory="1Gi"), tainted("d", "NoSchedule")],
        {"cpu": 4, "memory": "2Gi"},
        "Unschedulable: 0/4 nodes are unavailable: 1 Insufficient memory, 1 node(s) had untolerated taint(s), "
        "2 Insufficient cpu. The pod asks for 4 cpu (they have at most 2 free) "
        "and 2Gi memory (they have at most 1Gi free).",
    ),
    "a resource that no node has": ([node("a")], {"gpu": 1}, "1 Insufficient nvidia.com/gpu"),
    "an init container's peak": (
        [node("a")],
        {"initContainers": [{"name": "i", "resources": {"requests": {"cpu": "9"}}}]},
        "1 Insufficient cpu",
    ),
    "a sidecar adds to the containers": ([node("a", cpu=2)], {"initContainers": [SIDECAR]}, "asks for 3 cpu"),
    "so does overhead": ([node("a", cpu=1)], {"overhead": {"cpu": "250m"}}, "asks for 1250m cpu"),
    "a pod-level request replaces theirs": ([node("a")], {"resources": {"requests": {"cpu": "9"}}}, "asks for 9 cpu"),
    "pod count": ([node("a", pods=1), resident()], {"cpu": None}, "1 node(s) pod number exceeded"),
    "cordon": ([node("a", unschedulable=True)], {}, "1 node(s) were unschedulable"),
    "an empty term matches nothing": (ZONES, needs({}), "3 node(s) didn't match Pod's node affinity/selector"),
    "a host port": ([node("a"), resident(**listens(80, "TCP", "10.0.0.1"))], listens(80), "didn't have free ports"),
    "a device claim": (ZONES, {"resourceClaims": [{"name": "c", "resourceClaimName": "gpu"}]}, '"gpu" not found'),
    "a hard topology": (ZONES, {"group": {"networkTopology": {"highestTierAllowed": 1}}}, "a hard networkTopology"),
    "a hard topology in a subgroup": (
        ZONES,
        {"group": {"subGroupPolicy": [{"name": "p", "networkTopology": {"highestTierAllowed": 1}}]}},
        "UnsupportedConstraint: the group has a hard networkTopology",
    ),
}


@pytest.mark.parametrize(("cluster", "fields", "want"), WHY_NOT.values(), ids=list(WHY_NOT))
def test_why_a_pod_waits(cluster, fields, want):
    world = World(cluster, gang("j", 1, **fields)).run()
    assert not world.placed("j")
    assert want in world.why("j-w-0")


def test_the_members_of_a_gang_do_not_share_a_host_port():
    assert World(nodes(3), gang("j", 4, 3, **listens(80))).run().placed() == {f"j-w-{i}": f"n{i}" for i in range(3)}


def test_a_check_can_be_switched_off():
    config = configuration(arguments={"predicates": {"predicate.TaintTolerationEnable": False}})
    assert World(tainted("a", "NoSchedule"), gang("j", 1), config=config).run().placed()


@pytest.mark.parametrize(("plugin", "want"), [("nodeorder", 4), ("binpack", 1)])
def test_nodeorder_spreads_and_binpack_packs(plugin, want):
    world = World(nodes(4), gang("j", 4, memory="4Gi"), config=configuration(tiers=[["gang", plugin]]))
    assert len(set(world.run().placed().values())) == want


SCORES = {
    "least requested 56 and balanced 93": (NodeOrder, {}, 149),
    "most requested": (
        NodeOrder,
        {"leastrequested.weight": 0, "mostrequested.weight": 2, "balancedresource.weight": 0},
        86,
    ),
    "binpack with weights": (BinPack, {"binpack.weight": 10, "binpack.cpu": 5}, 479.17),
    "a negative weight is 1": (BinPack, {"binpack.cpu": -3}, 43.75),
}


@pytest.mark.parametrize(("plugin", "arguments", "want"), SCORES.values(), ids=list(SCORES))
def test_the_score_of_a_quarter_full_node(plugin, arguments, want):
    state = World(node("a", cpu=8, memory="32Gi"), resident(cpu=2, memory="8Gi")).run().engine.state
    raw = pod("p", cpu=2, memory="4Gi")
    shape = PodInfo.of({**raw, "metadata": {**raw["metadata"], "uid": "p"}}).shape
    scores = plugin(state, Arguments("plugin", arguments)).score(shape, state.nodes.view())
    assert scores[state.nodes.by_name["a"].row] == pytest.approx(want, abs=0.01)
