import pytest

from pumice_scheduler.engine.facts.hypernodes import HyperNodeInfo
from pumice_scheduler.engine.network.lookout import NetworkFaults
from pumice_scheduler.engine.network.tree import MOST_LEVELS, build_tree
from tests.scheduler.network.switches import hyper_node
from tests.scheduler.world import World, configuration, node

NODES = {"a-1": {"rack": "a"}, "a-2": {"rack": "a", "old": "yes"}, "b-1": {"rack": "b"}, "loose": {}}
A, B = hyper_node("a", 1, ["a-1", "a-2"]), hyper_node("b", 1, ["b-1"])


def tree_of(*hyper_nodes):
    return build_tree(map(HyperNodeInfo.of, hyper_nodes), NODES)


def outline(domain):
    return f"{domain.name}({' '.join([*map(outline, domain.children), *sorted(domain.own_nodes)])})"


SELECTORS = {
    "names that exist": ({"nodes": ["a-1", "gone"]}, {"a-1"}),
    "a pattern is not anchored": ({"patterns": ["-1"]}, {"a-1", "b-1"}),
    "unless it says so": ({"patterns": [r"^l\pL+\z", "^1"]}, {"loose"}),
    "more patterns than one set holds": ({"patterns": [f"x{each}" for each in range(99)] + ["z|b"]}, {"b-1"}),
    "one that backtracking would choke on": ({"patterns": ["(.*)*(.*)*(.*)*x$"]}, set()),
    "labels": ({"labels": [{"matchLabels": {"rack": "a", "old": "yes"}}]}, {"a-2"}),
    "expressions": (
        {"labels": [{"matchExpressions": [{"key": "rack", "operator": "NotIn", "values": ["a"]}]}]},
        {"b-1", "loose"},
    ),
    "several values": (
        {"labels": [{"matchExpressions": [{"key": "rack", "operator": "In", "values": ["b", "c"]}]}]},
        {"b-1"},
    ),
    "an empty selector selects nothing": ({"labels": [{}, {"matchLabels": {}}]}, set()),
}


@pytest.mark.parametrize(("members", "want"), SELECTORS.values(), ids=list(SELECTORS))
def test_members(members, want):
    assert tree_of(hyper_node("h", 1, **members)).domains["h"].nodes == want


TREES = {
    "a sound one": ([A, B, hyper_node("s", 2, children=["a", "b"])], "(s(a(a-1 a-2) b(b-1)) loose)", []),
    "a spine that selects nodes encloses their racks": (
        [A, B, hyper_node("s", 2, patterns=["a|loose"])],
        "(b(b-1) s(a(a-1 a-2) loose))",
        [],
    ),
    "two fabrics over the same nodes": ([A, hyper_node("o", 1, ["a-2", "b-1"])], "(a(a-1 a-2) o(a-2 b-1) loose)", []),
    "a cycle is cut where the tiers rise": (
        [hyper_node("a", 1, ["a-1"], ["s"]), hyper_node("s", 2, children=["a"])],
        "(s(a(a-1)) a-2 b-1 loose)",
        ["HyperNode a is in a cycle, a -> s -> a, so its member s is ignored"],
    ),
    "a member of itself": (
        [hyper_node("a", 1, patterns=["."], children=["a"])],
        "(a(a-1 a-2 b-1 loose))",
        ["HyperNode a is in a cycle, a -> a, so its member a is ignored"],
    ),
    "a member that is not lower": (
        [A, hyper_node("b", 1, ["b-1"], ["a"])],
        "(a(a-1 a-2) b(b-1) loose)",
        ["HyperNode b is of tier 1 and its member a of tier 1, which is not lower, so that member is ignored"],
    ),
    "two parents": (
        [B, hyper_node("t", 2, children=["b"]), hyper_node("s", 2, children=["b"])],
        "(s(b(b-1)) t() a-1 a-2 loose)",
        ["HyperNode b has two parents, s and t, and counts only in the first"],
    ),
    "missing members": (
        [hyper_node("s", 2, ["b-1", "n"], ["h"])],
        "(s(b-1) a-1 a-2 loose)",
        ["HyperNode s has 2 member(s) that do not exist: HyperNode h, node n"],
    ),
    "patterns that are invalid or huge": (
        [hyper_node("a", 1, patterns=["(?=a)", "a-"]), hyper_node("b", 1, patterns=[r"\pL{900}"])],
        "(a(a-1 a-2) b() b-1 loose)",
        [
            "HyperNode a has a pattern that RE2 refuses, and that selects nothing: invalid perl operator: (?=",
            "HyperNode b has a pattern that RE2 refuses, and that selects nothing: pattern too large - compile failed",
        ],
    ),
    "one name for two tiers": (
        [hyper_node("b", 1, ["b-1"], tier_name="x"), hyper_node("s", 2, children=["b"], tier_name="x")],
        "(s(b(b-1)) a-1 a-2 loose)",
        ["HyperNode s is of tier 2, but its tierName x is also that of tier 1, so the name stands for tier 1"],
    ),
}


@pytest.mark.parametrize(("hyper_nodes", "want", "faults"), TREES.values(), ids=list(TREES))
def test_trees(hyper_nodes, want, faults):
    for in_order in (hyper_nodes, hyper_nodes[::-1]):
        tree = tree_of(*in_order)
        assert (outline(tree.top), [fault.message for fault in tree.faults]) == (want, faults)


def test_a_long_chain_is_cut_into_short_ones():
    tree = tree_of(
        hyper_node("h0", 0, ["a-1"]), *(hyper_node(f"h{n}", n, children=[f"h{n - 1}"]) for n in range(1, 2000))
    )
    assert {fault.reason for fault in tree.faults} == {"TooDeep"}
    assert sum(bool(each.nodes) for each in tree.domains.values()) == MOST_LEVELS


def test_faults_are_told_when_hyper_nodes_change_whatever_is_configured():
    world = World(node("a-1"), config=configuration(tiers=[["gang"]])).run()
    world.add(hyper_node("a", 1, ["a-1", "gone"], ["a"])).run().add(node("a-2")).run().remove("HyperNode", "a").run()
    told = [[fault.reason for fault in each.faults] for each in world.decisions if isinstance(each, NetworkFaults)]
    assert told == [["Cycle"], []]
