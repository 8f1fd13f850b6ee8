import pytest

from pumice.api.kinds import VOLCANO_JOB
from pumice.api.volcanojob import VolcanoJob
from pumice_controllers.job.views import JobView
from pumice_controllers.owners import edits
from pumice_controllers.volcanojob import copying
from pumice_sandbox.builders import task
from tests.controllers.owner_builders import make_source

VOLUMES = [{"mountPath": "/data", "volumeClaim": {}}]


def source(spec=None, **metadata):
    return make_source(VOLCANO_JOB, VolcanoJob, {"tasks": [task("w", 4)], **(spec or {})}, **metadata)


def test_metadata_follows_the_source_and_spares_what_others_added():
    first = source(
        labels={"kept": "1", "dropped": "1"},
        annotations={"note": "1", "kubectl.kubernetes.io/last-applied-configuration": "{}"},
    )
    raw = copying.job_manifest(first)
    assert "kubectl.kubernetes.io/last-applied-configuration" not in raw["metadata"]["annotations"]
    raw["metadata"]["labels"]["theirs"] = raw["metadata"]["annotations"]["theirs"] = "1"
    job = JobView.of(raw)
    assert edits.metadata_patch(first.resource.metadata, job) == {}
    assert edits.metadata_patch(source(labels={"kept": "2"}).resource.metadata, job) == {
        "labels": {"kept": "2", "dropped": None},
        "annotations": {"note": None, edits.COPIED_ANNOTATIONS: None, edits.COPIED_LABELS: "kept"},
    }


def test_scaling_down_lowers_the_minimums_that_were_left_to_their_defaults():
    stored = copying.job_manifest(source({"minAvailable": 4, "tasks": [task("w", 4, {"minAvailable": 4})]}))
    stored["metadata"]["resourceVersion"] = "7"
    spec = copying.spec_patch(source({"tasks": [task("w", 2, cpu=9)]}, generation=2), stored)["spec"]
    assert spec["minAvailable"] == 2
    assert spec["tasks"] == [task("w", 2, {"minAvailable": 2, "maxRetry": 3})]


EDITS = [
    ({"tasks": [task("w", 8)], "minAvailable": 2, "priorityClassName": "high"}, []),
    ({"tasks": [task("w", 4, cpu=2)]}, ["spec.tasks"]),
    ({"queue": "other", "maxRetry": 1}, ["spec.queue", "spec.maxRetry"]),
]


@pytest.mark.parametrize(("edit", "want"), EDITS)
def test_edits_that_a_job_does_not_allow_are_named(edit, want):
    stored = copying.job_manifest(source({"volumes": [VOLUMES[0] | {"volumeClaimName": "generated"}]}))
    edited = source({"volumes": VOLUMES, **edit}, generation=2)
    assert copying.ignored_edits(edited, JobView.of(stored, "another-scheduler")) == want
