import pytest

from pumice.api import kinds
from pumice_admission.rules.unsupported import unsupported

CASES = {
    "a plain job": (kinds.JOB, {"tasks": [{"topologyPolicy": "none"}], "plugins": {}}, []),
    "a plugin without arguments": (kinds.JOB, {"plugins": {"env": []}}, ["spec.plugins"]),
    "many tasks get one warning": (
        kinds.JOB,
        {"tasks": [{}, *[{"partitionPolicy": {"partitionSize": 1}}] * 3]},
        ["spec.tasks[1].partitionPolicy"],
    ),
    "a group's topology": (
        kinds.POD_GROUP,
        {"networkTopology": {"mode": "soft"}, "subGroupPolicy": [{}]},
        ["spec.networkTopology", "spec.subGroupPolicy"],
    ),
    "a queue as the schema defaults it": (kinds.QUEUE, {"dequeueStrategy": "traverse"}, []),
    "a fifo queue": (kinds.QUEUE, {"dequeueStrategy": "fifo"}, ["spec.dequeueStrategy"]),
    "a kind that is only stored": (kinds.CRON_JOB, {"schedule": "@daily"}, ["spec"]),
    "a wrong shape": (kinds.JOB, {"tasks": ["text", None]}, []),
}


@pytest.mark.parametrize(("kind", "spec", "want"), CASES.values(), ids=list(CASES))
def test_warnings(kind, spec, want):
    assert [warning.field for warning in unsupported(kind, {"spec": spec})] == want
