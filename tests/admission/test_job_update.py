import copy

import jsonpatch
import pytest

from pumice.api.keys import MAX_RUN_TIME
from pumice_admission.rules.job import default_job
from pumice_admission.rules.job_update import default_job_update, validate_job_update
from pumice_sandbox.builders import job, task
from tests.admission.helpers import assert_findings, make_queue

MANIFEST = job(
    "j" * 52,
    task("w", 4, cpu="1000m", memory="1.5Gi", hostPID=False),
    task("", 1, hostNetwork=True),
    plugins={"pytorch": []},
    policies=[{"event": "PodFailed", "action": "RestartJob", "timeout": "90s"}],
    volumes=[
        {"mountPath": "/new", "volumeClaim": {"volumeMode": "Block"}},
        {"mountPath": "/old", "volumeClaimName": "a"},
    ],
)
STORED = copy.deepcopy(default_job(MANIFEST, "volcano"))
STORED["spec"]["volumes"][0]["volumeClaimName"] = "j-pvc-123"

POD = "/spec/tasks/0/template/spec"
FORBIDDEN = "job updates may not change fields other than"


def judge(raw, old_raw, scheduler_name="volcano", queue=None):
    return validate_job_update(raw, old_raw, scheduler_name, lambda _: queue)


def edited(raw, changes):
    """`changes` maps a JSON pointer to its new value, or to None to remove it."""
    operations = [
        {"op": "remove", "path": path} if value is None else {"op": "add", "path": path, "value": value}
        for path, value in changes.items()
    ]
    return jsonpatch.apply_patch(raw, operations)


ALLOWED = {
    "metadata": {"/metadata/labels": {"a": "b"}},
    "scaling up": {"/spec/tasks/0/replicas": 9},
    "scaling down with both minimums": {
        "/spec/tasks/0/replicas": 1,
        "/spec/tasks/0/minAvailable": 1,
        "/spec/minAvailable": 2,
    },
    "the priority": {"/spec/priorityClassName": "high"},
    "the name of a created claim": {"/spec/volumes/0/volumeClaimName": "j-pvc-456"},
    "what a Go client writes back": {
        f"{POD}/containers/0/resources/requests": {"cpu": "1", "memory": "1536Mi"},
        f"{POD}/hostPID": None,
        "/spec/tasks/0/template/metadata": {"creationTimestamp": None},
        "/spec/policies/0/timeout": "1m30s",
    },
    "a number for a quantity": {f"{POD}/containers/0/resources/limits/cpu": 1},
    "an empty list for none": {"/spec/tasks/0/policies": []},
}

REFUSED = {
    "scaling below the task's minimum": (
        {"/spec/tasks/0/replicas": 3, "/spec/minAvailable": 1},
        [("spec.tasks[0].minAvailable", "'minAvailable' must be <= 'replicas' in task; lower it in the same change")],
    ),
    "a gang above all replicas": (
        {"/spec/minAvailable": 6},
        [("spec.minAvailable", "job 'minAvailable' must not be greater than total replicas")],
    ),
    "negative numbers": (
        {"/spec/tasks/0/replicas": -1, "/spec/tasks/0/minAvailable": -1, "/spec/minAvailable": -1},
        [
            ("spec.tasks[0].replicas", "'replicas' must be >= 0"),
            ("spec.tasks[0].minAvailable", "'minAvailable' must be >= 0"),
            ("spec.minAvailable", "job 'minAvailable' must be >= 0"),
        ],
    ),
    "scaling until pod names are too long": ({"/spec/tasks/1/replicas": 11}, [("spec.tasks[1].name", "63 characters")]),
    "scaling past the limit": ({"/spec/tasks/0/replicas": 10**6}, [("spec.tasks", "at most 100000")]),
    "another task": ({"/spec/tasks/-": task("x", 1)}, [("spec.tasks", "job updates may not add or remove tasks")]),
    "every changed field is named": (
        {"/spec/queue": "other", f"{POD}/containers/0/image": "other"},
        [("spec.queue", FORBIDDEN), ("spec.tasks[0].template.spec.containers[0].image", FORBIDDEN)],
    ),
    "another amount": (
        {f"{POD}/containers/0/resources/limits/cpu": "1001m"},
        [("spec.tasks[0].template.spec.containers[0].resources.limits.cpu", FORBIDDEN)],
    ),
    "a plugin without arguments": ({"/spec/plugins/env": []}, [("spec.plugins.env", FORBIDDEN)]),
    "a TTL of zero for none": ({"/spec/ttlSecondsAfterFinished": 0}, [("spec.ttlSecondsAfterFinished", FORBIDDEN)]),
    "a false that is not the default": (
        {f"{POD}/automountServiceAccountToken": False},
        [("spec.tasks[0].template.spec.automountServiceAccountToken", FORBIDDEN)],
    ),
    "another existing claim": (
        {"/spec/volumes/1/volumeClaimName": "b"},
        [("spec.volumes[1].volumeClaimName", FORBIDDEN)],
    ),
}


@pytest.mark.parametrize("changes", ALLOWED.values(), ids=list(ALLOWED))
def test_allowed(changes):
    assert judge(edited(STORED, changes), STORED).faults == []


@pytest.mark.parametrize(("changes", "want"), REFUSED.values(), ids=list(REFUSED))
def test_refused(changes, want):
    assert_findings(judge(edited(STORED, changes), STORED).faults, want)


def test_the_original_manifest_changes_nothing():
    assert default_job_update(MANIFEST, STORED, "renamed-since") == STORED
    assert judge(MANIFEST, STORED, "renamed-since").faults == []


def test_a_job_stored_without_defaults_can_be_updated():
    assert judge(STORED, MANIFEST).faults == []


def test_a_fault_that_was_stored_blocks_no_update():
    faulty = edited(STORED, {"/spec/minAvailable": 99})
    assert judge(edited(faulty, {"/metadata/finalizers": []}), faulty).faults == []


def test_the_port_protocol_that_volcanos_crd_stored_is_no_change():
    old, new = (
        edited(STORED, {f"{POD}/containers/0/ports": [{"containerPort": 80, **more}]})
        for more in ({"protocol": "TCP"}, {})
    )
    assert judge(new, old).faults == []


def test_a_partitioned_task_cannot_be_scaled():
    old = job("j", task("w", 4, {"partitionPolicy": {"totalPartitions": 2, "partitionSize": 2}}))
    faults = judge(edited(old, {"/spec/tasks/0/replicas": 6}), old).faults
    assert_findings(faults, [("spec.tasks[0].replicas", "'Replicas' are not equal")])


def test_a_wall_time_limit_is_checked_only_when_it_changes():
    def limited(text):
        return job("j", task("w", 1), annotations={MAX_RUN_TIME: text})

    assert judge(limited("soon"), limited("soon")).faults == []
    assert_findings(judge(limited("soon"), limited("1h")).faults, [(f"metadata.annotations[{MAX_RUN_TIME}]", "soon")])


def test_scaling_past_the_capability_warns_once():
    queue, small, large = make_queue("default", capability={"cpu": 4}), job("j", task("w", 4)), job("j", task("w", 5))
    assert_findings(judge(large, small, queue=queue).warnings, [("spec.queue", "cpu 5 > 4")])
    assert judge(large, large, queue=queue).warnings == []
