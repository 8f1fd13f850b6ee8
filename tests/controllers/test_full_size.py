"""What a group with a network topology is told of the pods to come."""

import pytest

from pumice.api import keys
from pumice.api.full_size import FULL_SIZE
from pumice_controllers.job.group import group_manifest, group_spec
from pumice_controllers.podgroup import automatic
from pumice_controllers.views import group_view
from tests.controllers.builders import make_job, task
from tests.controllers.test_automatic_groups import make_owner, make_pod

SOFT = {"networkTopology": {"mode": "soft"}}
FOUR = '{"w":{"pods":4,"requests":{"nvidia.com/gpu":"8"}}}'


@pytest.mark.parametrize(
    ("spec", "want"),
    [(SOFT | {"minAvailable": 2}, FOUR), (SOFT | {"minAvailable": 4}, None), ({"minAvailable": 2}, None)],
    ids=["elastic", "it starts with all its pods", "no topology"],
)
def test_a_job(spec, want):
    job = make_job(task("w", 4, cpu=None, gpu=8), **spec)
    assert group_manifest(job, group_spec(job, {}), version=0)["metadata"]["annotations"].get(FULL_SIZE) == want


def test_a_workload_as_it_is_scaled():
    pod, owner = make_pod(cpu=None, gpu=8, annotations={keys.NETWORK_TOPOLOGY_MODE: "soft"}), make_owner()
    stored = automatic.group_manifest(pod, owner)
    stored["metadata"]["uid"] = "group"
    assert not automatic.group_patch(group_view(stored), pod, owner)
    patch = automatic.group_patch(group_view(stored), pod, owner._replace(replicas=4))
    assert patch["metadata"]["annotations"] == {FULL_SIZE: FOUR.replace('"w"', '""')}
    assert FULL_SIZE not in automatic.group_manifest(make_pod(), owner)["metadata"]["annotations"]
