import random
from collections import Counter

import pytest

from pumice.api.node_rules import REQUIRED
from pumice_controllers.fit.placing import Misfit, occupy, place
from pumice_controllers.fit.room import Room
from pumice_controllers.fit.views import BoundPod, bound_pod, fit_node, need_of
from pumice_sandbox.builders import pod_template


def node(name, ready=True, labels=None, spec=None, **offer):
    status = {"allocatable": {"cpu": 4, "pods": 10, **offer}, "conditions": [{"type": "Ready", "status": str(ready)}]}
    return fit_node({"metadata": {"name": name, "labels": labels}, "spec": spec, "status": status})


def need(**fields):
    return need_of(pod_template(**fields)["spec"])


TAINTED = {"taints": [{"key": "k", "effect": "NoSchedule"}]}
BY_NAME = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["b"]}]}
CASES = {
    "room": ({}, {}, None),
    "cpu": ({}, {"cpu": 5}, "1 short of cpu"),
    "pods": ({"pods": 0}, {"cpu": None}, "1 short of pods"),
    "an extended resource": ({}, {"gpu": 1}, "1 short of nvidia.com/gpu"),
    "not ready": ({"ready": False}, {}, "1 not ready"),
    "cordoned": ({"spec": {"unschedulable": True}}, {}, "1 cordoned"),
    "a taint": ({"spec": TAINTED}, {}, "1 with a taint that the pod does not tolerate"),
    "a tolerated taint": ({"spec": TAINTED}, {"tolerations": [{"key": "k", "operator": "Exists"}]}, None),
    "a selector": ({"labels": {"a": "b"}}, {"nodeSelector": {"a": "b"}}, None),
    "an affinity": (
        {},
        {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [BY_NAME]}}}},
        "1 outside the pod's node selector or affinity",
    ),
}


@pytest.mark.parametrize(("of_node", "of_pod", "cause"), CASES.values(), ids=list(CASES))
def test_one_pod_and_one_node(of_node, of_pod, cause):
    outcome = place(Room([node("a", **of_node)]), {need(**of_pod): 1})
    assert (str(outcome).partition("of 1 nodes, ")[2] if isinstance(outcome, Misfit) else None) == cause


def test_room_is_counted_node_by_node_whatever_the_number_of_pods():
    room = Room([node("a"), node("b")], [BoundPod("a", need(cpu=1)), BoundPod("b", need(cpu=1))])
    assert str(place(room, {need(cpu=2): 10**12})) == f"2 of {10**12} pods with cpu 2 fit; of 2 nodes, 2 short of cpu"
    assert [seat.pods for seat in place(room.emptied(), {need(cpu=2): 4})] == [2, 2]
    assert str(place(Room(), {need(cpu=None): 1})) == "0 of 1 pods with no requests fit: there are no nodes"


def test_the_pod_with_the_fewest_places_goes_first():
    room, pinned = Room([node("a", labels={"x": "y"}), node("b")]), need(cpu=4, nodeSelector={"x": "y"})
    assert [seat.node for seat in place(room, {need(cpu=4): 1, pinned: 1})] == ["a", "b"]


@pytest.mark.parametrize("spec", [{"containers": [1]}, {"nodeSelector": "x"}, {"tolerations": [{"key": []}]}])
def test_a_malformed_template_is_a_value_error(spec):
    with pytest.raises(ValueError, match=r"malformed|key"):
        need_of(spec)


def test_only_bound_pods_that_have_not_ended_hold_room():
    spec = pod_template()["spec"]
    assert (
        bound_pod({"spec": spec})
        is bound_pod({"spec": spec | {"nodeName": "a"}, "status": {"phase": "Failed"}})
        is None
    )
    assert bound_pod({"spec": spec | {"nodeName": "a"}}) == BoundPod("a", need())


def test_a_room_that_follows_changes_equals_a_new_one_and_is_never_overbooked():
    needs = [need(cpu=1), need(cpu=3), need(cpu=2, nodeSelector={"x": "y"})]
    for seed in range(30):
        rng, room, nodes, pods = random.Random(seed), Room(), {}, {}
        for _ in range(40):
            name, key = rng.choice("abcd"), rng.randrange(6)
            new = rng.choice([None, node(name, cpu=rng.choice([4, 8]), labels=rng.choice([{}, {"x": "y"}]))])
            room.node_changed(name, nodes.get(name), new)
            pod = rng.choice([None, BoundPod(rng.choice("abcd"), rng.choice(needs))])
            room.pod_changed(key, pods.get(key), pod)
            nodes[name], pods[key] = new, pod
            wanted, trial = Counter(rng.choices(needs, k=3)), room.copy()
            outcome = place(room, wanted)
            assert outcome == place(Room(filter(None, nodes.values()), filter(None, pods.values())), wanted), seed
            if not isinstance(outcome, Misfit):
                occupy(trial, outcome)
                assert sum(seat.pods for seat in outcome) == 3, seed
                assert all(trial.free(seat.node).get("cpu", 0) >= 0 for seat in outcome), seed
