import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pumice.api import keys
from pumice.api.colocation_batch import CONVERTED_TO, BatchNames, converted_job, converted_pod
from pumice.api.resources import pod_requests, quota_usage
from pumice.runtime.errors import StartupError
from pumice_admission.main import admission_flags, setup
from pumice_sandbox.builders import job, pod, task
from tests.admission.helpers import review

BE = {keys.QOS_LEVEL: "BE"}
CPU, MEMORY = USUAL = BatchNames()
FOREIGN = BatchNames("example.com/cpu", "example.com/memory")


def box(requests=None, limits=None, **fields):
    resources = {side: amounts for side, amounts in (("requests", requests), ("limits", limits)) if amounts}
    return {"resources": resources, **fields}


def offline(*containers, **spec):
    return {"metadata": {"annotations": BE}, "spec": {"containers": list(containers), **spec}}


CASES = {
    "millicores and bytes, and other resources stay": (
        USUAL,
        offline(box({"cpu": "500m", "memory": "1Ki"}, {"cpu": 2, "nvidia.com/gpu": 1})),
        offline(box({CPU: "500", MEMORY: "1024"}, {CPU: "2000", "nvidia.com/gpu": 1})),
    ),
    "limits only, rounded up": (USUAL, offline(box(None, {"cpu": "100u"})), offline(box(None, {CPU: "1"}))),
    "init containers and sidecars": (
        USUAL,
        offline({}, initContainers=[box({"cpu": 1}), box({"cpu": 0.5}, restartPolicy="Always")]),
        offline({}, initContainers=[box({CPU: "1000"}), box({CPU: "500"}, restartPolicy="Always")]),
    ),
    "a foreign name needs the request to equal the limit": (
        FOREIGN,
        offline(box({"cpu": 1, "memory": 5}, {"cpu": 2})),
        offline(box(*[{"example.com/cpu": "2000", "example.com/memory": "5"}] * 2)),
    ),
    "a batch resource that is named already": (
        USUAL,
        offline(box({"cpu": "10m", CPU: "900", "memory": 5})),
        offline(box({"cpu": "10m", CPU: "900", MEMORY: "5"})),
    ),
    "the pod's own resources go to its containers": (
        USUAL,
        offline({}, box({"cpu": 1}), {}, resources={"requests": {"cpu": 3}, "limits": {"cpu": 4}}),
        offline(*(box({CPU: request}, {CPU: "4000"}) for request in ("2000", "1000", "0"))),
    ),
}


@pytest.mark.parametrize(("names", "before", "after"), CASES.values(), ids=list(CASES))
def test_conversion(names, before, after):
    assert converted_pod(before, names) == after


@pytest.mark.parametrize(
    "raw",
    [
        pod("p", annotations={keys.QOS_LEVEL: "be"}),
        offline(box({"cpu": "lots"})),
        offline(box({"cpu": -1})),
        offline(box({"cpu": 2}, {"cpu": 1})),
        offline({"resources": {"limits": [1]}}),
        offline("text"),
        offline(),
    ],
)
def test_online_and_faulty_pods_stay_as_written(raw):
    assert converted_pod(raw, USUAL) == raw


@st.composite
def amounts(draw):
    low, high = sorted(draw(st.tuples(st.integers(0, 4), st.integers(0, 4))))
    return box({"cpu": low} if draw(st.booleans()) else None, {"cpu": high} if draw(st.booleans()) else None)


@given(
    st.lists(amounts(), min_size=1, max_size=3),
    st.lists(st.tuples(amounts(), st.sampled_from(["Always", None])), max_size=2),
    st.sampled_from(
        [{}, {"requests": {"cpu": 30}}, {"limits": {"cpu": 40}}, {"requests": {"cpu": 30}, "limits": {"cpu": 40}}]
    ),
)
def test_a_pod_asks_for_as_much_as_before_and_a_second_pass_changes_nothing(containers, starters, own):
    before = offline(
        *containers, initContainers=[each | {"restartPolicy": policy} for each, policy in starters], resources=own
    )
    untouched = copy.deepcopy(before)
    after = converted_pod(before, USUAL)
    assert before == untouched
    assert "'cpu'" not in str(after)
    assert pod_requests(after["spec"]).get(CPU, 0) == pod_requests(before["spec"]).get("cpu", 0) * 1000
    assert converted_pod(after, USUAL) == after
    for container in converted_pod(before, FOREIGN)["spec"]["containers"]:
        assert container["resources"].get("requests") == container["resources"].get("limits")


def asked(raw_job):
    return [sorted(pod_requests(each["template"]["spec"])) for each in raw_job["spec"]["tasks"]]


MIXED = job("j", task("a", 1, annotations={keys.QOS_LEVEL: "LS"}), task("b", 2), annotations=BE)


def test_a_jobs_level_counts_for_templates_without_one_and_only_with_the_switch():
    assert asked(review("/jobs/mutate", MIXED).mutated) == [["cpu"], ["cpu"]]
    stored = review("/jobs/mutate", MIXED, batch_names=USUAL).mutated
    assert asked(stored) == [["cpu"], [CPU]]
    assert stored["spec"]["tasks"][1]["template"]["metadata"]["annotations"] == BE
    assert quota_usage(stored["spec"]["tasks"][1]["template"]["spec"]).keys() == {CPU, "pods", "count/pods"}
    assert CONVERTED_TO not in converted_job(job("j", task("a", 1)), USUAL)["metadata"].get("annotations", {})


@pytest.mark.parametrize("then", [None, USUAL])
@pytest.mark.parametrize("now", [None, USUAL, FOREIGN])
def test_applying_a_manifest_again_changes_nothing_whatever_became_of_the_switch(then, now):
    stored = review("/jobs/mutate", MIXED, batch_names=then).mutated
    again = review("/jobs/mutate", MIXED, stored, batch_names=now).mutated
    assert again == stored
    assert not review("/jobs/validate", again, stored, batch_names=now).faults


def test_annotating_a_stored_job_converts_no_further_task():
    stored = review("/jobs/mutate", job("j", task("a", 1), task("b", 1, annotations=BE)), batch_names=USUAL).mutated
    edited = copy.deepcopy(stored)
    edited["metadata"]["annotations"] |= BE
    assert review("/jobs/mutate", edited, stored, batch_names=USUAL).mutated == edited


def test_a_jobs_pod_stays_as_its_template():
    raw = pod("p", annotations=BE)
    assert pod_requests(review("/pods/mutate", raw, batch_names=USUAL).mutated["spec"]).keys() == {CPU}
    raw["metadata"]["ownerReferences"] = [
        {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "controller": True}
    ]
    assert review("/pods/mutate", raw, batch_names=USUAL).mutated == raw


@pytest.mark.parametrize(
    ("flag", "cause"),
    {
        "--enabled-admission=/jobs/mutate": "needs /pods/mutate",
        "--extend-resource-cpu-name=cpu": "not a name such as",
        f"--extend-resource-cpu-name={MEMORY}": "must differ",
    }.items(),
)
def test_flags_that_cannot_work_stop_the_start(flag, cause):
    with pytest.raises(StartupError, match=cause):
        setup(None, admission_flags().parse(["--batch-resources=true", flag]))
