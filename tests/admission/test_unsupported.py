import pytest

from pumice.api import kinds
from pumice_admission.rules.unsupported import unsupported

CASES = {
    "a plain job": (kinds.JOB, {"tasks": [{"topologyPolicy": "none"}], "plugins": {}}, []),
    "plugins and partitions": (kinds.JOB, {"plugins": {"env": []}, "tasks": [{"partitionPolicy": {"a": 1}}]}, []),
    "many tasks get one warning": (
        kinds.JOB,
        {"tasks": [{}, *[{"partitionPolicy": {"networkTopology": {"highestTierAllowed": 0}}}] * 3]},
        ["spec.tasks[1].partitionPolicy.networkTopology"],
    ),
    "a topology without a limit": (kinds.JOB, {"networkTopology": {"mode": "hard"}}, []),
    "a group's topologies": (
        kinds.POD_GROUP,
        {"networkTopology": {"mode": "soft"}, "subGroupPolicy": [{}, {"networkTopology": {"highestTierName": "a"}}]},
        ["spec.subGroupPolicy[1].networkTopology", "spec.networkTopology"],
    ),
    "a flow's probes": (
        kinds.JOB_FLOW,
        {"flows": [{"dependsOn": {"probe": {"taskStatusList": [{}], "tcpSocketList": [{}]}}}]},
        ["spec.flows[0].dependsOn.probe.tcpSocketList"],
    ),
    "all of a queue works": (kinds.QUEUE, {"dequeueStrategy": "fifo", "affinity": {"nodeGroupAffinity": {}}}, []),
    "a kind that is only stored": (kinds.HYPER_NODE, {"tier": 1}, ["spec"]),
    "a wrong shape": (kinds.JOB, {"tasks": ["text", None]}, []),
}


@pytest.mark.parametrize(("kind", "spec", "want"), CASES.values(), ids=list(CASES))
def test_warnings(kind, spec, want):
    assert [warning.field for warning in unsupported(kind, {"spec": spec})] == want
