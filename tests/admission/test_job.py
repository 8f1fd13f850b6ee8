import pytest

from pumice_admission.rules.job import read_job, validate_job
from pumice_admission.rules.limits import MAX_REPLICAS, MAX_TASKS
from pumice_admission.rules.submission import Destination
from pumice_admission.rules.verdict import Malformed
from pumice_sandbox.builders import job, task
from tests.admission.helpers import OPEN, assert_findings, make_queue

WORKER = task("w", 2)
BOTH_TIERS = {"highestTierAllowed": 0, "highestTierName": "rack"}
CLAIM = {"accessModes": ["ReadWriteOnce"]}
NOT_A_DAG = "doesn't form a directed acyclic graph(DAG)"
CONTAINER = "spec.tasks[0].template.spec.containers[0]"


def verdict(raw, destination=OPEN):
    return validate_job(read_job(raw, "volcano"), destination)


def with_task(replicas=2, **fields):
    return job("j", task("w", replicas, fields))


def with_policies(*policies):
    return job("j", WORKER, policies=list(policies))


def with_volumes(*volumes):
    return job("j", WORKER, volumes=list(volumes))


def after(name, *needed, **fields):
    return task(name, 1, {"dependsOn": {"name": list(needed)}, **fields})


def on(*events, action="RestartJob", **fields):
    return {"events": list(events), "action": action, **fields}


def generated(prefix, *tasks):
    return job("", *tasks) | {"metadata": {"generateName": prefix}}


ADMITTED = {
    "the smallest job": job("j", WORKER),
    "tasks without names": job("j", task("", 1), task("", 1)),
    "a task without replicas": job("j", task("w", 0)),
    "an optional task": job("j", WORKER, task("x", 1, {"minAvailable": 0})),
    "a generated name": generated("train-", WORKER),
    "a last pod name of 63 characters": job("j" * 59, task("w", 10)),
    "a dot in the name without svc": job("a.b", WORKER),
    "one event in the job's and a task's policies": job(
        "j", task("w", 1, {"policies": [on("PodFailed")]}), policies=[on("PodFailed")]
    ),
    "an event repeated inside one policy": with_policies(on("PodFailed", "PodFailed", event="PodFailed")),
    "an exit code beside the wildcard": with_policies(on("*"), {"exitCode": 3, "action": "AbortJob"}),
    "mpi with its master renamed": job("j", WORKER, plugins={"mpi": ["--master=w"]}),
    "mpi with the name as a word of its own": job("j", WORKER, plugins={"mpi": ["-master", "w"]}),
    "partitions": with_task(6, partitionPolicy={"totalPartitions": 3, "partitionSize": 2, "minPartitions": 2}),
    "both sorts of volume": with_volumes(
        {"mountPath": "/a", "volumeClaimName": "data"}, {"mountPath": "/b", "volumeClaim": CLAIM}
    ),
    "whole CPUs under a NUMA policy": job("j", task("w", 1, {"topologyPolicy": "restricted"}, cpu="2000m")),
    "a diamond of dependencies": job(
        "j", WORKER, after("a", "w"), after("b", "w"), after("c", "a", "b"), minAvailable=2
    ),
    "as many tasks as are allowed": job("j", *(task(f"t{index}", 1) for index in range(MAX_TASKS))),
    "as many replicas as are allowed": with_task(MAX_REPLICAS),
}

REFUSED = {
    "no task": (job("j"), "spec.tasks", "No task specified in job spec"),
    "two tasks of one name": (job("j", WORKER, WORKER), "spec.tasks[1].name", "duplicated task name"),
    "a name that a default takes": (job("j", task("default1", 1), task("", 1)), "spec.tasks[1].name", "duplicated"),
    "a gang above all replicas": (
        job("j", WORKER, minAvailable=3),
        "spec.minAvailable",
        "job 'minAvailable' should not be greater than total replicas",
    ),
    "a task minimum above its replicas": (
        job("j", task("w", 2, {"minAvailable": 3}), minAvailable=1),
        "spec.tasks[0].minAvailable",
        "'minAvailable' is greater than 'replicas' in task",
    ),
    "a last pod name of 64 characters": (job("j" * 59, task("w", 11)), "spec.tasks[0].name", "create pod with name"),
    "a generated name that leaves no room": (generated("j" * 55, WORKER), "spec.tasks[0].name", "validate failed"),
    "svc with a name that no Service can have": (job("1j", WORKER, plugins={"svc": []}), "metadata.name", "Service"),
    "the same when a framework brings svc": (job("a.b", WORKER, plugins={"pytorch": []}), "metadata.name", "Service"),
    "an unknown plugin": (job("j", WORKER, plugins={"x": []}), "spec.plugins[x]", "unable to find job plugin: x"),
    "mpi without a master": (
        job("j", WORKER, plugins={"mpi": []}),
        "spec.plugins[mpi]",
        "The specified mpi master task was not found",
    ),
    "both tier fields": (
        job("j", WORKER, networkTopology=BOTH_TIERS),
        "spec.networkTopology",
        "must not specify 'highestTierAllowed' and 'highestTierName' in networkTopology simultaneously",
    ),
    "both tier fields in a partition": (
        with_task(partitionPolicy={"totalPartitions": 1, "partitionSize": 2, "networkTopology": BOTH_TIERS}),
        "spec.tasks[0].partitionPolicy.networkTopology",
        "must not specify",
    ),
    "no partitions": (
        with_task(partitionPolicy={"totalPartitions": 0, "partitionSize": 2}),
        "spec.tasks[0].partitionPolicy.totalPartitions",
        "'TotalPartitions' must be greater than 0",
    ),
    "empty partitions": (
        with_task(partitionPolicy={"totalPartitions": 2}),
        "spec.tasks[0].partitionPolicy.partitionSize",
        "'PartitionSize' must be greater than 0",
    ),
    "partitions that do not add up": (
        with_task(partitionPolicy={"totalPartitions": 2, "partitionSize": 2}),
        "spec.tasks[0].replicas",
        "'Replicas' are not equal to TotalPartitions*PartitionSize",
    ),
    "a minimum that contradicts minPartitions": (
        with_task(4, minAvailable=3, partitionPolicy={"totalPartitions": 2, "partitionSize": 2, "minPartitions": 1}),
        "spec.tasks[0].minAvailable",
        "'MinAvailable' is not equal to MinPartitions*PartitionSize",
    ),
    "an event and an exit code": (
        with_policies(on("PodFailed", exitCode=1)),
        "spec.policies[0]",
        "must not specify event and exitCode simultaneously",
    ),
    "neither event nor exit code": (
        with_policies(on()),
        "spec.policies[0]",
        "either event and exitCode should be specified",
    ),
    "an internal event": (with_policies(on("OutOfSync")), "spec.policies[0].events", "invalid policy event"),
    "no action": (with_policies(on("PodFailed", action="")), "spec.policies[0].action", "invalid policy action"),
    "an event in two policies": (
        with_policies(on("PodFailed"), on(event="PodFailed")),
        "spec.policies[1]",
        "duplicate event PodFailed across different policy",
    ),
    "exit code zero": (with_policies(on(exitCode=0)), "spec.policies[0].exitCode", "0 is not a valid error code"),
    "an exit code twice": (
        with_policies(on(exitCode=1), on(exitCode=1)),
        "spec.policies[1].exitCode",
        "duplicate exitCode",
    ),
    "the wildcard beside another event": (
        with_policies(on("*"), on("PodFailed")),
        "spec.policies",
        "if there's * here, no other policy should be here",
    ),
    "a timeout without a unit": (with_policies(on("PodFailed", timeout="30")), "spec.policies[0].timeout", "unit"),
    "a fault in a task's policy": (with_task(policies=[on()]), "spec.tasks[0].policies[0]", "either event"),
    "an estimate that is no duration": (job("j", WORKER, runningEstimate="2d"), "spec.runningEstimate", "unknown unit"),
    "no mount path": (with_volumes({"volumeClaimName": "a"}), "spec.volumes[0].mountPath", "mountPath is required"),
    "a mount path twice": (
        with_volumes(*[{"mountPath": "/a", "volumeClaimName": "a"}] * 2),
        "spec.volumes[1].mountPath",
        "duplicated mountPath",
    ),
    "no claim": (
        with_volumes({"mountPath": "/a"}),
        "spec.volumes[0]",
        "either VolumeClaim or VolumeClaimName must be specified",
    ),
    "both claims": (
        with_volumes({"mountPath": "/a", "volumeClaimName": "a", "volumeClaim": CLAIM}),
        "spec.volumes[0]",
        "conflict: If you want to use an existing PVC",
    ),
    "a bad claim name": (
        with_volumes({"mountPath": "/a", "volumeClaimName": "My_Data"}),
        "spec.volumes[0].volumeClaimName",
        "invalid VolumeClaimName",
    ),
    "a cycle": (
        job("j", after("a", "b"), after("b", "a")),
        "spec.tasks[0].dependsOn.name",
        "a waits for b waits for a",
    ),
    "a task that waits for itself": (job("j", after("a", "a")), "spec.tasks[0].dependsOn.name", NOT_A_DAG),
    "an unknown dependency": (job("j", after("a", "x")), "spec.tasks[0].dependsOn.name", NOT_A_DAG),
    "a dependency listed twice": (job("j", WORKER, after("a", "w", "w")), "spec.tasks[1].dependsOn.name", NOT_A_DAG),
    "part of a CPU under a NUMA policy": (
        job("j", task("w", 1, {"topologyPolicy": "restricted"}, cpu="1500m")),
        f"{CONTAINER}.resources.requests[cpu]",
        "the cpu request isn't",
    ),
    "no container": (with_task(template={}), "spec.tasks[0].template.spec.containers", "Required value"),
    "containers that are no list": (
        with_task(template={"spec": {"containers": {"name": "main"}}}),
        "spec.tasks[0].template.spec.containers",
        "must be a list",
    ),
    "a misspelt quantity": (
        with_task(template={"spec": {"containers": [{"resources": {"limits": {"memory": "1GB"}}}]}}),
        f"{CONTAINER}.resources.limits[memory]",
        "'1GB' is not a quantity",
    ),
    "a negative request": (
        with_task(template={"spec": {"containers": [{"resources": {"requests": {"cpu": -1}}}]}}),
        f"{CONTAINER}.resources.requests[cpu]",
        "must be greater than or equal to 0",
    ),
    "too many tasks": (job("j", *[WORKER] * (MAX_TASKS + 1)), "spec.tasks", "at most 5000 tasks"),
    "too many replicas": (with_task(MAX_REPLICAS + 1), "spec.tasks", "at most 100000 replicas"),
}

WARNED = {
    "more successes than pods": (job("j", WORKER, minSuccess=3), "spec.minSuccess", "can never complete"),
    "an exit code without an action": (with_policies({"exitCode": 1}), "spec.policies[0].action", "does nothing"),
    "an event that never comes": (with_policies(on("JobUpdated")), "spec.policies[0]", "never raised"),
    "PodPending without a timeout": (with_task(policies=[on("PodPending")]), "spec.tasks[0].policies[0]", "timeout"),
    "ray without a head": (job("j", WORKER, plugins={"ray": []}), "spec.plugins[ray]", "no head"),
    "a gang that counts held-back pods": (job("j", WORKER, after("a", "w")), "spec.minAvailable", "can never start"),
    "a held-back task whose own minimum binds": (
        job("j", task("w", 5, {"minAvailable": 1}), after("a", "w")),
        "spec.minAvailable",
        "can never start",
    ),
    "a misspelt iteration": (
        job("j", WORKER, task("a", 1, {"dependsOn": {"name": ["w"], "iteration": "Any"}}), minAvailable=2),
        "spec.tasks[1].dependsOn.iteration",
        "read as all",
    ),
}

QUEUES = {
    "a missing queue": (Destination("q", None), "unable to find job queue"),
    "a closing queue": (
        Destination("q", make_queue("q", {"state": "Closing"})),
        "can only submit job to queue with state `Open`",
    ),
    "root": (Destination("root", make_queue("root"), ["a"]), "can not submit job to root queue"),
    "a queue with children": (Destination("q", make_queue("q"), ["a"]), "can only submit job to leaf queue"),
}


@pytest.mark.parametrize("raw", ADMITTED.values(), ids=list(ADMITTED))
def test_admitted_without_a_word(raw):
    found = verdict(raw)
    assert (found.faults, found.warnings) == ([], [])


@pytest.mark.parametrize(("raw", "field", "fragment"), REFUSED.values(), ids=list(REFUSED))
def test_refused(raw, field, fragment):
    assert_findings(verdict(raw).faults, [(field, fragment)])


@pytest.mark.parametrize(("raw", "field", "fragment"), WARNED.values(), ids=list(WARNED))
def test_admitted_with_a_warning(raw, field, fragment):
    assert verdict(raw).faults == []
    assert_findings(verdict(raw).warnings, [(field, fragment)])


@pytest.mark.parametrize(("destination", "fragment"), QUEUES.values(), ids=list(QUEUES))
def test_refused_by_the_queue(destination, fragment):
    assert not destination.takes_work
    assert_findings(verdict(job("j", WORKER), destination).faults, [("spec.queue", fragment)])


def test_every_faulty_field_is_named_at_once():
    raw = job("j" * 64, WORKER, WORKER, minAvailable=9, policies=[on(), on(exitCode=0)], volumes=[{}])
    assert_findings(
        verdict(raw, Destination("q", None)).faults,
        [
            ("metadata.name", "create job with name"),
            ("spec.tasks[0].name", "create pod with name"),
            ("spec.tasks[1].name", "create pod with name"),
            ("spec.tasks[1].name", "duplicated task name"),
            ("spec.minAvailable", "(9 > 4)"),
            ("spec.policies[0]", "either event"),
            ("spec.policies[1].exitCode", "0 is not"),
            ("spec.volumes[0].mountPath", "required"),
            ("spec.volumes[0]", "either VolumeClaim"),
            ("spec.queue", "unable to find"),
        ],
    )


def test_a_wrong_type_is_named_without_its_value():
    with pytest.raises(Malformed, match=r"spec\.tasks\[0\]\.replicas: must be a valid integer") as error:
        verdict(with_task("hunter2"))
    assert "hunter2" not in str(error.value)
