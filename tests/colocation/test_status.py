import pytest
from hypothesis import given
from hypothesis import strategies as st

from pumice.api import keys
from pumice.api.colocation import AGENT_CONDITION
from pumice.api.objects import Key, format_time
from pumice_controllers.colocation.pods import PodBook
from pumice_controllers.colocation.reach import NodeCensus, pod_reach
from pumice_controllers.colocation.status import Standing, status_patch
from pumice_controllers.colocation.views import Configuration, Marks, PodView
from pumice_controllers.nodes import node_view
from tests.colocation.builders import config, cpu_marks, for_pool, layer, raw_object

NOW = 1_800_000_000


def node(name, label=keys.OVERSUBSCRIPTION, agent="True", annotations=None, silent=0):
    said = {"status": agent, "reason": "FeatureUnsupported", "lastHeartbeatTime": format_time(NOW - silent)}
    conditions = [{"type": AGENT_CONDITION, **said}] if agent else []
    metadata = {"name": name, "labels": {label: "true", "pool": name}, "annotations": annotations}
    return node_view({"metadata": metadata, "status": {"conditions": conditions}})


MARKS = layer("marks", **cpu_marks(70))
BOTH = layer("both", cpuBurstConfig={"enable": True}, **cpu_marks(70))
OWN_MARK = {"volcano.sh/evicting-cpu-high-watermark": "90"}
REACHES = {
    "everywhere": ([MARKS], [node("a"), node("b"), node("c", "x")], "Applied", "in force on 2 of 2 labelled nodes"),
    "no labelled node": ([MARKS], [node("a", "x")], "NoLabelledNode", "no node has the label"),
    "the lesser label": ([MARKS], [node("a", keys.COLOCATION)], "NoLabelledNode", "need the label volcano.sh/overs"),
    "the lesser label allows a part": ([BOTH], [node("a", keys.COLOCATION)], "Applied", "without evictingConfig"),
    "another namespace": ([layer("x", 0, "team", **cpu_marks(70))], [node("a")], "NamespaceNotHonoured", "default"),
    "a later object": ([MARKS, layer("new", 1, **cpu_marks(60))], [node("a")], "Overridden", "by default/new"),
    "a later object takes a part": ([BOTH, layer("new", 1, **cpu_marks(60))], [node("a")], "Applied", "on 1 of 1"),
    "an entry": ([MARKS], [node("a"), node("own")], "Applied", "on 1 (own) every field is overridden by nodesConfig"),
    "an annotation": ([MARKS], [node("a", annotations=OWN_MARK)], "Overridden", "the node's annotations"),
    "invalid": ([layer("x", **cpu_marks(20))], [node("a")], "Invalid", "(30) is above evictingCPUHighWatermark (20)"),
    "invalid before a node is labelled": ([layer("x", **cpu_marks(20))], [], "Invalid", "(30) is above"),
    "an invalid entry": ([MARKS], [node("broken")], "Invalid", "the agent's ConfigMap is invalid"),
    "no agent": ([MARKS], [node("a", agent=None), node("b", agent="Unknown")], "NoAgent", "on 2 (a, b) no agent"),
    "a killed agent": ([MARKS], [node("a", silent=899), node("b", silent=900)], "Applied", "on 1 (b) no agent"),
    "an agent with a fault": ([MARKS], [node("a", agent="False")], "Applied", "says FeatureUnsupported"),
}


@pytest.mark.parametrize(("layers", "nodes", "reason", "words"), REACHES.values(), ids=list(REACHES))
def test_where_the_agents_blocks_are_in_force(layers, nodes, reason, words):
    stated = config({}, for_pool("own", **cpu_marks(50)), for_pool("broken", **cpu_marks(low=0)))
    reach = NodeCensus(stated, layers, {"default"}, nodes, NOW).reaches[layers[0].key]
    assert (reach.reason, bool(reach.nodes)) == (reason, reason == "Applied")
    assert words in reach.message


def rule(name, second, **labels):
    return Configuration.of(raw_object(name, second, selector={"matchLabels": labels}, memoryQos={"lowRatio": 5})).rule


RULES = [rule("web", 2, app="web"), rule("shadowed", 1, app="web"), rule("all", 0), rule("idle", 3, app="none")]
SETTINGS = '{"memoryQos":{"highRatio":100,"lowRatio":5}}'


def pod(app, name=None, settings=None, host="a"):
    return PodView("default", {"app": app}, host, Marks(name, settings))


def test_the_newest_rule_wins_and_only_marked_pods_are_reset():
    assert PodBook(RULES).wanted(pod("web")) == ("web", SETTINGS)
    for before, after in ((pod("db"), None), (pod("db", "gone"), "{}"), (pod("db", None, SETTINGS), "{}")):
        assert PodBook().wanted(before) == (None, after)


ANNOTATIONS = {
    "zeros are left out": ({"highRatio": 80, "lowRatio": 20}, '{"memoryQos":{"highRatio":80,"lowRatio":20}}'),
    "all three": ({"minRatio": 1, "lowRatio": 2}, '{"memoryQos":{"highRatio":100,"lowRatio":2,"minRatio":1}}'),
    "a highRatio of 0 too": ({"highRatio": 0}, '{"memoryQos":{}}'),
    "no memoryQos": (None, "{}"),
}


@pytest.mark.parametrize(("ratios", "text"), ANNOTATIONS.values(), ids=list(ANNOTATIONS))
def test_the_annotation(ratios, text):
    only = Configuration.of(raw_object("a", selector={}, memoryQos=ratios)).rule
    assert only.settings == text
    message = pod_reach(only.key, PodBook([only], [pod("web")]), frozenset()).message
    assert ("highRatio 0 counts as 100" in message) == (ratios == {"highRatio": 0})


def test_which_pods_carry_each_rule():
    book = PodBook(RULES, [pod("web", "web", SETTINGS), pod("web", "web", SETTINGS, "b"), pod("db")])
    reaches = {each.key.name: pod_reach(each.key, book, frozenset("a")) for each in RULES}
    assert {name: (reach.reason, reach.pods) for name, reach in reaches.items()} == {
        "web": ("Applied", 2),
        "shadowed": ("Overridden", 0),
        "all": ("Pending", 0),
        "idle": ("NoMatchingPod", 0),
    }
    assert reaches["web"].message.endswith("memoryQosV2Config on for 1 of their 2 nodes")


PODS = st.builds(
    pod, st.sampled_from(["web", "db"]), st.sampled_from(["web", "all"]), st.just(SETTINGS), st.sampled_from("ab")
)


@given(st.lists(PODS, max_size=6), st.lists(PODS, max_size=6))
def test_running_counts_equal_a_fresh_count(staying, leaving):
    book, fresh = PodBook(RULES, staying + leaving), PodBook(RULES, staying)
    for each in leaving:
        book.count(each, -1)
    for key in (Key("default", "web"), Key("default", "all")):
        assert pod_reach(key, book, frozenset("ab")) == pod_reach(key, fresh, frozenset("ab"))


@pytest.mark.parametrize(
    ("spec", "reason"),
    [({"memoryQos": {}}, "NoSelector"), ({"selector": {"matchExpressions": [{"operator": "NotIn"}]}}, "Invalid")],
)
def test_an_object_that_can_select_no_pod(spec, reason):
    stored = Configuration.of(raw_object("a", **spec))
    assert (stored.rule, stored.rule_fault[0]) == (None, reason)


def test_a_status_is_written_once_and_keeps_its_time_and_the_conditions_of_others():
    raw, found = raw_object("a") | {"status": {"conditions": [{"type": "Theirs"}]}}, Standing("True", "Applied", "m", 2)
    first = status_patch(Configuration.of(raw), found, 0)
    stored = Configuration.of(raw | {"status": first})
    assert status_patch(stored, found, 60) == {}
    assert status_patch(stored, found._replace(nodes=3), 60) == first | {"nodes": 3}
    theirs, ours = status_patch(stored, found._replace(status="False"), 60)["conditions"]
    assert (theirs, ours["lastTransitionTime"]) == ({"type": "Theirs"}, "1970-01-01T00:01:00Z")
