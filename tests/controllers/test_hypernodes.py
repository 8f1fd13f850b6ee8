import random

import pytest

from pumice.api.hypernode import HyperNodeSpec
from pumice_controllers.hypernode.census import Flaw, Tally, status_patch, take_census
from pumice_controllers.hypernode.members import NodeFinder
from pumice_controllers.hypernode.views import HyperNodeView
from pumice_controllers.nodes import NodeView

NODES = [NodeView(name, {"rack": name[0]}) for name in ("a1", "a2", "b1", "ca1")]


def spec(tier, *selectors, children=()):
    def member(kind, selector):
        return {"type": kind, "selector": {"exactMatch": {"name": selector}} if isinstance(selector, str) else selector}

    members = [*(member("Node", each) for each in selectors), *(member("HyperNode", each) for each in children)]
    return HyperNodeSpec.model_validate({"tier": tier, "members": members})


def census(specs):
    return take_census(specs, NodeFinder(NODES, specs.values()))


def pattern(text):
    return {"regexMatch": {"pattern": text}}


def racks(operator, *values):
    return {"labelMatch": {"matchExpressions": [{"key": "rack", "operator": operator, "values": values}]}}


CASES = {
    "a node counts once, and only if it exists": ({"h": spec(1, "a1", "a1", "gone", pattern("^a1"))}, {"h": (1,)}),
    "patterns are not anchored": ({"h": spec(1, pattern("a1"))}, {"h": (2,)}),
    "no pattern backtracks": ({"h": spec(1, pattern("(.*)*(.*)*(.*)*z"))}, {"h": (0,)}),
    "labels": (
        {"in": spec(1, racks("In", "a", "a", "b")), "out": spec(1, racks("NotIn", "a"))},
        {"in": (3,), "out": (2,)},
    ),
    "a bad member spoils no other": ({"h": spec(1, pattern("(?=a)"), "b1")}, {"h": (1, "InvalidSelector")}),
    "a huge pattern": ({"h": spec(1, pattern(r"\pL{900}"))}, {"h": (0, "InvalidSelector")}),
    "empty labels select nothing": ({"h": spec(1, {"labelMatch": {}})}, {"h": (0, "InvalidSelector")}),
    "an unknown operator": ({"h": spec(1, racks("Like", "a"))}, {"h": (0, "InvalidSelector")}),
    "children go by name only": ({"h": spec(2, children=[pattern(".")])}, {"h": (0, "InvalidSelector")}),
    "a missing child": ({"h": spec(2, "a1", children=["gone"])}, {"h": (1, "MissingMember")}),
    "a child that is not lower": (
        {"low": spec(1, children=["high"]), "high": spec(1, "a1")},
        {"low": (1, "TierOrder"), "high": (1,)},
    ),
    "two parents": (
        {"h": spec(1, "a1"), "p": spec(2, children=["h"]), "q": spec(2, children=["h"])},
        {"h": (1, "TwoParents"), "p": (1,), "q": (1,)},
    ),
    "its own member": ({"h": spec(1, "a1", children=["h"])}, {"h": (1, "Cycle")}),
}


@pytest.mark.parametrize(("specs", "want"), CASES.values(), ids=list(CASES))
def test_census(specs, want):
    tallies = census(specs)
    assert {name: (each.node_count, *(flaw.reason for flaw in each.flaws)) for name, each in tallies.items()} == want


def test_counts_and_cycles_equal_a_plain_search_on_random_graphs():
    for seed in range(200):
        dice, names = random.Random(seed), list("pqrstuv")
        children = {name: dice.sample(names, dice.choice([0, 1, 1, 2])) for name in names}
        own = {name: dice.choice(NODES).name for name in names}
        tallies = census({n: spec(1, own[n], children=children[n]) for n in names})
        for name in names:
            below = set(children[name])
            for _ in names:
                below |= {child for each in below for child in children[each]}
            assert tallies[name].node_count == len({own[each] for each in {name, *below}}), seed
            assert any(flaw.reason == "Cycle" for flaw in tallies[name].flaws) == (name in below), seed


def test_a_long_cycle_needs_no_recursion_and_has_a_short_message():
    specs = {f"h{i}": spec(1, children=[f"h{(i + 1) % 3000}"]) for i in range(3000)}
    assert census(specs)["h7"].flaws[0].message.endswith("and 2995 more contain each other")


def test_known_patterns_follow_nodes_that_come_and_go():
    specs, finder = {"h": spec(1, pattern("^a"))}, None
    for names, want in (("a1 b1", 1), ("a1 a2 a3", 3), ("a3 b1", 1), ("a1 a3", 2)):
        finder = NodeFinder([NodeView(name, {}) for name in names.split()], specs.values(), finder)
        assert take_census(specs, finder)["h"].node_count == want


def test_only_a_difference_is_written_and_the_conditions_of_others_stay():
    theirs, flaws = {"type": "Cooled", "status": "True"}, [Flaw("Cycle", "why")]
    stored = HyperNodeView("h", {}, spec(1, "a1"), 1, [theirs])
    assert status_patch(stored, Tally(1, []), 0) == {}

    ours = {"type": "Valid", "status": "False", "lastTransitionTime": "1970-01-01T00:00:00Z", **flaws[0]._asdict()}
    assert status_patch(stored, Tally(0, flaws), 0) == {"nodeCount": 0, "conditions": [theirs, ours]}

    stored = stored._replace(conditions=[theirs, ours])
    assert status_patch(stored, Tally(1, flaws), 60) == {}
    assert status_patch(stored, Tally(1, []), 60) == {"conditions": [theirs]}
