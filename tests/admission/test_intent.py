import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pumice.api.keys import MAX_RUN_TIME
from pumice_admission.rules.intent import intent_warnings
from pumice_admission.rules.job import read_job
from pumice_sandbox.builders import job, task
from tests.admission.helpers import assert_findings, make_queue

QUEUE = make_queue(
    "lab",
    capability={"cpu": 8, "memory": 0, "pods": 1, "nvidia.com/gpu": 0},
    annotations={MAX_RUN_TIME: "1d"},
)
POD = "spec.tasks[0].template.spec"
SERVER = task("ps", 1, restartPolicy=None)
ENDS = [{"event": "TaskCompleted", "action": "CompleteJob"}]
ENDLESS = (f"{POD}.restartPolicy", "can never finish")


def with_container(**fields):
    return task("w", 1, containers=[{"name": "main", "image": "a", **fields}])


MEANT = {
    "a gang that fills the queue": job("j", task("w", 8, memory="1Gi")),
    "more replicas than fit, but not in the gang": job("j", task("w", 100), minAvailable=8),
    "a large task without replicas": job("j", task("w", 1), task("x", 0, cpu=99)),
    "a server that its worker's end stops": job("j", SERVER, task("w", 1, {"policies": ENDS})),
    "the same by a policy of the job": job("j", SERVER, task("w", 1), policies=ENDS),
    "enough successes without the server": job("j", SERVER, task("w", 2), minSuccess=2),
    "a server with a wall-time limit": job("j", SERVER, annotations={MAX_RUN_TIME: "24h"}),
    "a server with a deadline": job("j", task("w", 1, restartPolicy="Always", activeDeadlineSeconds=60)),
    "a Ray cluster": job("j", SERVER, plugins={"ray": []}),
    "classes on the job and its pods": job("j", task("w", 1, priorityClassName="a"), priorityClassName="b"),
}

NOT_MEANT = {
    "a gang above the capability": (job("j", task("w", 3, cpu=3)), ("spec.queue", "queue lab: cpu 9 > 8")),
    "limits that stand in for requests": (
        job("j", with_container(resources={"limits": {"nvidia.com/gpu": 1}})),
        ("spec.queue", "nvidia.com/gpu 1 > 0"),
    ),
    "an optional pod that never fits": (
        job("j", task("w", 1), task("x", 1, {"minAvailable": 0}, cpu=9)),
        ("spec.tasks[1]", "cpu 9 > 8"),
    ),
    "no restartPolicy": (job("j", SERVER), ENDLESS),
    "Always beside a task that ends": (job("j", task("ps", 1, restartPolicy="Always"), task("w", 1)), ENDLESS),
    "a policy that waits for the server itself": (job("j", SERVER | {"policies": ENDS}, task("w", 1)), ENDLESS),
    "a policy with no task that ends": (job("j", SERVER, policies=ENDS), ENDLESS),
    "successes that need the server": (job("j", SERVER, task("w", 1), minSuccess=2), ENDLESS),
    "a class on the pods only": (job("j", task("w", 1, priorityClassName="high")), ("spec.priorityClassName", "high")),
    "more time than the queue allows": (
        job("j", task("w", 1), annotations={MAX_RUN_TIME: "25h"}),
        (f"metadata.annotations[{MAX_RUN_TIME}]", "terminated after 1d"),
    ),
    "an image from a YAML block": (
        job("j", with_container(image="a\n")),
        (f"{POD}.containers[0].image", "white space"),
    ),
    "a path that the job mounts too": (
        job("j", with_container(volumeMounts=[{"mountPath": "/a"}]), volumes=[{"mountPath": "/a"}]),
        (f"{POD}.containers[0].volumeMounts[0].mountPath", "no pod can be created"),
    ),
}


def warnings(raw):
    return list(intent_warnings(read_job(raw, "volcano"), QUEUE))


@pytest.mark.parametrize("raw", MEANT.values(), ids=list(MEANT))
def test_no_false_alarm(raw):
    assert warnings(raw) == []


@pytest.mark.parametrize(("raw", "want"), NOT_MEANT.values(), ids=list(NOT_MEANT))
def test_warned(raw, want):
    assert_findings(warnings(raw), [want])


@given(st.lists(st.tuples(st.integers(1, 4), st.integers(0, 2), st.integers(0, 2)), min_size=1, max_size=3), st.data())
def test_the_gang_is_warned_of_exactly_when_no_choice_of_pods_fits(shapes, data):
    gang = data.draw(st.integers(0, sum(least + more for _, least, more in shapes)))
    tasks = [task("", least + more, {"minAvailable": least}, cpu=cpu) for cpu, least, more in shapes]
    minimums = sum(least for _, least, _ in shapes)
    size = gang or minimums
    choices = itertools.product(
        *(range(least if size >= minimums else 0, least + more + 1) for _, least, more in shapes)
    )
    fits = any(
        sum(counts) >= size and sum(count * shape[0] for count, shape in zip(counts, shapes, strict=True)) <= 8
        for counts in choices
    )
    assert (warnings(job("j", *tasks, minAvailable=gang)) == []) == fits
