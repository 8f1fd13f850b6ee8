import subprocess
import sys

import pytest

from pumice.api.crd import DEFINITIONS
from pumice.api.job import Job
from pumice.api.meta import ObjectMeta, controller_of
from pumice.api.podgroup import PodGroup
from pumice.api.queue import Queue

SAMPLES = {"string": "anything", "integer": -1, "boolean": True}


def with_every_field(schema):
    """Of the right types, but outside most limits, patterns and enumerations."""
    if "properties" in schema:
        return {name: with_every_field(field) for name, field in schema["properties"].items()}
    if "additionalProperties" in schema:
        return {"key": with_every_field(schema["additionalProperties"])}
    if "items" in schema:
        return [with_every_field(schema["items"])]
    return SAMPLES.get(schema.get("type", "string"), {})


@pytest.mark.parametrize("definition", DEFINITIONS, ids=lambda definition: definition.kind.kind)
def test_a_model_reads_whatever_a_looser_crd_stored(definition):
    raw = with_every_field(definition.to_json()["spec"]["versions"][0]["schema"]["openAPIV3Schema"])
    read = definition.model.model_validate(raw | {"fromALaterRelease": 1})
    del raw["apiVersion"], raw["kind"]
    assert read.model_dump(mode="json", exclude_unset=True) == raw
    assert definition.model.model_validate({"metadata": {"name": "bare"}}).key.name == "bare"


def test_a_group_without_a_spec_is_in_the_default_queue():
    spec = PodGroup.model_validate({}).spec
    assert (spec.queue, spec.min_member) == ("default", 0)


def test_a_task_minimum_of_zero_differs_from_none():
    tasks = Job.model_validate({"spec": {"tasks": [{"minAvailable": 0}, {}]}}).spec.tasks
    assert [task.min_available for task in tasks] == [0, None]


def test_a_new_queue_is_open_and_under_root():
    new, root = (Queue.model_validate({"metadata": {"name": name}}) for name in ("a", "root"))
    assert (new.state, new.parent, root.parent) == ("Open", "root", None)


def test_the_controller_is_picked_from_the_owners():
    owners = [{"name": "workflow"}, {"name": "job", "controller": True}]
    assert controller_of(ObjectMeta.model_validate({"ownerReferences": owners})).name == "job"
    assert controller_of(ObjectMeta.model_validate({"ownerReferences": owners[:1]})) is None


def test_importing_a_model_builds_no_validator():
    probe = "from pumice.api.job import Job; print(Job.__pydantic_complete__)"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == "False"
