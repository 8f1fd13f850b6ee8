import pytest

from pumice.api import kinds
from pumice_admission.rules.unsupported import unsupported

CASES = {
    "a plain job": (kinds.JOB, {"tasks": [{"topologyPolicy": "none"}], "plugins": {}}, []),
    "plugins and partitions": (kinds.JOB, {"plugins": {"env": []}, "tasks": [{"partitionPolicy": {"a": 1}}]}, []),
    "placement by hardware": (
        kinds.JOB,
        {"networkTopology": {"highestTierAllowed": 1}, "tasks": [{"topologyPolicy": "restricted"}]},
        [],
    ),
    "many steps get one warning": (
        kinds.JOB_FLOW,
        {"flows": [{}, *[{"dependsOn": {"probe": {"httpGetList": [{}]}}}] * 3]},
        ["spec.flows[1].dependsOn.probe.httpGetList"],
    ),
    "a flow's probes": (
        kinds.JOB_FLOW,
        {"flows": [{"dependsOn": {"probe": {"taskStatusList": [{}], "tcpSocketList": [{}]}}}]},
        ["spec.flows[0].dependsOn.probe.tcpSocketList"],
    ),
    "all of a queue works": (kinds.QUEUE, {"dequeueStrategy": "fifo", "affinity": {"nodeGroupAffinity": {}}}, []),
    "a HyperNode": (kinds.HYPER_NODE, {"tier": 1}, []),
    "a wrong shape": (kinds.JOB_FLOW, {"flows": ["text", None]}, []),
}


@pytest.mark.parametrize(("kind", "spec", "want"), CASES.values(), ids=list(CASES))
def test_warnings(kind, spec, want):
    assert [warning.field for warning in unsupported(kind, {"spec": spec})] == want
