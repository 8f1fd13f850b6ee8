"""The task-topology plugin."""

import pytest

from pumice.api import keys
from pumice_scheduler.plugins.task_topology.relations import AFFINITY, ANTI_AFFINITY, TASK_ORDER, relations_of
from tests.scheduler.world import World, configuration, node, nodes, pod, pod_group


def job(roles, near="", far="", order="", minimum=None, name="j", **fields):
    annotations = {AFFINITY: near, ANTI_AFFINITY: far, TASK_ORDER: order}
    members = [member(role, index, name, **fields) for role, count in roles.items() for index in range(count)]
    return [pod_group(name, minimum or len(members), annotations=annotations), *members]


def member(role, index, name="j", **fields):
    return pod(f"{name}-{role}-{index}", name, labels={keys.TASK_SPEC: role}, **fields)


def world(*objects, rival="nodeorder"):
    """Left alone, nodeorder spreads pods and binpack packs them."""
    tiers = [["gang"], ["predicates", rival, "task-topology"]]
    return World(*objects, config=configuration(tiers=tiers, arguments={"task-topology": {"task-topology.weight": 10}}))


def company(cluster):
    """The roles on each node."""
    by_node = {}
    for name, node_name in sorted(cluster.placed("j-").items()):
        by_node.setdefault(node_name, []).append(name.split("-")[1])
    return sorted(" ".join(roles) for roles in by_node.values())


CASES = {
    "a pair of roles shares a node": (job({"ps": 1, "w": 2}, "ps,w"), "nodeorder", ["ps w w"]),
    "a role keeps together": (job({"w": 3}, "w"), "nodeorder", ["w w w"]),
    "a role keeps apart": (job({"w": 3}, far="w"), "binpack", ["w", "w", "w"]),
    "two roles keep apart": (job({"a": 2, "b": 2}, "a;b", "a,b"), "binpack", ["a a", "b b"]),
    "workers are dealt to their servers": (job({"ps": 2, "w": 4}, "ps,w", "ps"), "binpack", ["ps w w", "ps w w"]),
    "spaces do not matter": (job({"ps": 1, "w": 1}, " ps , w ;"), "nodeorder", ["ps w"]),
    "an unknown role turns it off": (job({"ps": 1, "w": 1}, "ps,w;chief"), "nodeorder", ["ps", "w"]),
    "so does one in the order": (job({"ps": 1, "w": 1}, "ps,w", order="chief"), "nodeorder", ["ps", "w"]),
    "a repeated role turns it off": (job({"ps": 1, "w": 1}, "ps,w,ps"), "nodeorder", ["ps", "w"]),
    "it is only a preference": (job({"w": 5}, far="w"), "binpack", ["w", "w", "w", "w w"]),
    "a large bucket overflows": (job({"w": 6}, "w", cpu=2), "binpack", ["w w", "w w w w"]),
}


@pytest.mark.parametrize(("objects", "rival", "want"), CASES.values(), ids=list(CASES))
def test_who_shares_a_node(objects, rival, want):
    cluster = world(nodes(4), objects, rival=rival).run()
    assert company(cluster) == want
    assert not cluster.faults


def test_a_bucket_starts_where_most_of_it_fits():
    cluster = world(node("a", cpu=2), node("b", cpu=4), node("c", cpu=3), job({"w": 4}, "w"), rival="binpack").run()
    assert set(cluster.placed().values()) == {"b"}


def test_later_pods_follow_those_that_run():
    cluster = world(nodes(3), job({"ps": 1, "w": 1}, "ps,w")).run()
    assert company(cluster.add(member("w", 1)).run()) == ["ps w w"]


def test_a_replacement_keeps_away_from_those_that_run():
    cluster = world(nodes(3), job({"w": 3}, far="w"), rival="binpack").run()
    assert company(cluster.remove("Pod", "j-w-1").add(member("w", 1)).run()) == ["w", "w", "w"]


def test_an_undone_attempt_leaves_no_trace():
    """In order, the small pods take the only node that the large one fits. The second attempt starts afresh."""
    objects = job({"a": 2}, "a", minimum=3), member("b", 0, cpu=4)
    cluster = world(node("big", cpu=4), node("small", cpu=2), *objects, rival="binpack").run()
    assert company(cluster) == ["a a", "b"]


@pytest.mark.parametrize(
    ("fields", "want"),
    [
        ({"near": "a,b;c", "order": "b,a"}, "b a c d"),
        ({"near": "a,b;a,c;b,c", "order": "c"}, "c b a d"),
    ],
)
def test_the_order_of_pods(fields, want):
    cluster = world(nodes(1), job(dict.fromkeys("dcba", 1), **fields)).run()
    assert " ".join(name.split("-")[1] for name in cluster.binds[0]) == want


def test_roles_rank_by_their_strongest_relation():
    ranks = relations_of({AFFINITY: "b,x;c", ANTI_AFFINITY: "a;d,x"}).ranks
    assert sorted("dcba", key=ranks.get) == ["a", "b", "c", "d"]


def test_a_huge_annotation_is_refused():
    assert "more than 256 roles" in relations_of({AFFINITY: ",".join(map(str, range(50_000)))})
