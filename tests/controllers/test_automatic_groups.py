import pytest

from pumice.api import keys
from pumice_controllers.podgroup.automatic import group_manifest, group_patch, typical_pod
from pumice_controllers.podgroup.views import workload, workload_pod
from pumice_controllers.views import group_view
from pumice_sandbox import builders

REPLICA_SET = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "rs", "controller": True}


def make_pod(group=None, *, owners=(REPLICA_SET,), phase="Pending", created="2030-01-01T00:00:00Z", **fields):
    raw = builders.pod("p", group, **fields) | {"status": {"phase": phase}}
    raw["metadata"] |= {"uid": "pod", "creationTimestamp": created, "ownerReferences": list(owners)}
    return workload_pod(raw)


def make_owner(annotations=None, **status):
    metadata = {"namespace": "default", "uid": "rs", "annotations": annotations}
    return workload({"metadata": metadata, "spec": {"replicas": 1}, "status": status})


def test_only_unfinished_pods_without_a_group_of_their_own_are_looked_at():
    assert make_pod("their-own") is None
    assert make_pod(phase="Succeeded") is None
    assert (make_pod().joined, make_pod("podgroup-rs").joined) == (False, True)


def test_a_pod_without_a_controller_owns_its_group():
    metadata = group_manifest(make_pod(owners=[REPLICA_SET | {"controller": False}]), None)["metadata"]
    assert (metadata["name"], [owner["uid"] for owner in metadata["ownerReferences"]]) == ("podgroup-pod", ["pod"])


@pytest.mark.parametrize(("text", "members"), [("4", 4), ("0", 0), ("-2", 1), ("many", 1), ("1_0", 1), ("9" * 10, 1)])
def test_the_owner_sets_the_gang(text, members):
    spec = group_manifest(make_pod(cpu=2), make_owner({keys.GROUP_MIN_MEMBER: text}))["spec"]
    assert (spec["minMember"], spec["minResources"]["requests.cpu"]) == (members, str(2 * members))


def test_hints_come_from_the_owner_and_then_from_the_pod():
    pod = make_pod(annotations={keys.PREEMPTABLE: "true", "volcano.sh/own": "x"}, labels={keys.COOLDOWN_TIME: "1m"})
    owner = make_owner({keys.PREEMPTABLE: "false", "volcano.sh/sla-waiting-time": "1h", "other": "x"})
    metadata = group_manifest(pod, owner)["metadata"]
    assert metadata["annotations"] == {keys.PREEMPTABLE: "true", "volcano.sh/sla-waiting-time": "1h"}
    assert metadata["labels"] == {keys.COOLDOWN_TIME: "1m"}


def test_a_running_estimate_is_handed_on_and_kept_current():
    short, long = {keys.RUNNING_ESTIMATE: "5m"}, {keys.RUNNING_ESTIMATE: "1h"}
    stored = group_manifest(make_pod(annotations=short), make_owner(long))
    assert stored["metadata"]["annotations"] == short
    assert group_patch(group_view(stored), make_pod(), make_owner(short)) == {}
    assert group_patch(group_view(stored), make_pod(), make_owner(long))["metadata"]["annotations"] == long


TOPOLOGIES = {
    "none": ({}, None),
    "the mode in any case": ({keys.NETWORK_TOPOLOGY_MODE: "Soft"}, ("soft", None)),
    "a tier alone is hard": ({keys.NETWORK_TOPOLOGY_HIGHEST_TIER: "2"}, ("hard", 2)),
    "nonsense is hard": ({keys.NETWORK_TOPOLOGY_MODE: "firm", keys.NETWORK_TOPOLOGY_HIGHEST_TIER: "x"}, ("hard", None)),
}


@pytest.mark.parametrize(("annotations", "want"), TOPOLOGIES.values(), ids=list(TOPOLOGIES))
def test_topology(annotations, want):
    topology = group_view(group_manifest(make_pod(annotations=annotations), None)).spec.network_topology
    assert (topology and (topology.mode, topology.highest_tier_allowed)) == want


def test_a_patch_says_only_what_differs():
    stored = group_manifest(make_pod(gpu=1), None)
    stored["spec"] |= {"queue": "moved", "minResources": stored["spec"]["minResources"] | {"cpu": "1000m"}}
    assert group_patch(group_view(stored), make_pod(gpu=1), make_owner()) == {}
    patch = group_patch(group_view(stored), make_pod(), make_owner())["spec"]
    assert patch == {"minResources": {"cpu": "1", "nvidia.com/gpu": None, "requests.nvidia.com/gpu": None}}


def test_the_typical_pod_is_of_the_newest_revision():
    updated = make_pod(labels={"controller-revision-hash": "new"})
    younger = make_pod(labels={"controller-revision-hash": "old"}, created="2031-01-01T00:00:00Z")
    assert typical_pod([updated, younger], make_owner(updateRevision="new")) == updated
    assert typical_pod([updated, younger], None) == younger
