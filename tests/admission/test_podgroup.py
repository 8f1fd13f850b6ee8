import pytest

from pumice.api.job import Job
from pumice.api.keys import GROUP_QUEUE_NAME
from pumice.api.meta import ObjectMeta
from pumice.api.podgroup import PodGroup
from pumice_admission.rules.podgroup import follows_namespace, in_queue_of_namespace, validate_pod_group
from pumice_admission.rules.submission import Destination
from tests.admission.helpers import OPEN, assert_findings, make_queue

BOTH_TIERS = {"highestTierAllowed": 1, "highestTierName": "rack"}
CLOSING = Destination("default", make_queue("default", {"state": "Closing"}))
NOT_OPEN = [("spec.queue", "can only submit PodGroup to queue with state `Open`")]


def owned_by(api_version="batch.volcano.sh/v1alpha1"):
    return {"ownerReferences": [{"apiVersion": api_version, "kind": "Job", "uid": "1", "controller": True}]}


CASES = {
    "an empty spec": ({}, OPEN, []),
    "a missing queue": ({}, Destination("q", None), [("spec.queue", "unable to find queue")]),
    "a closing queue": ({}, CLOSING, NOT_OPEN),
    "root": ({}, Destination("root", make_queue("root")), [("spec.queue", "root queue")]),
    "a parent queue": ({}, Destination("q", make_queue("q"), ["a"]), [("spec.queue", "leaf queue")]),
    "a negative need": ({"minResources": {"cpu": "-1"}}, OPEN, [("spec.minResources[cpu]", "greater than or equal")]),
    "both tier fields, wherever they are": (
        {"networkTopology": BOTH_TIERS, "subGroupPolicy": [{}, {"name": "w", "networkTopology": BOTH_TIERS}]},
        OPEN,
        [
            ("spec.networkTopology", "must not specify 'highestTierAllowed' and 'highestTierName'"),
            ("spec.subGroupPolicy[1].networkTopology", "in subGroupPolicy 'w': must not specify"),
        ],
    ),
}

OWNERS = {
    "its job is in that queue": ({"metadata": {"uid": "1"}}, []),
    "its job is in another queue": ({"metadata": {"uid": "1"}, "spec": {"queue": "other"}}, NOT_OPEN),
    "the job is a namesake": ({"metadata": {"uid": "2"}}, NOT_OPEN),
    "there is no such job": (None, NOT_OPEN),
}

MOVES = {
    "the default queue": ({"spec": {"queue": "default"}}, True),
    "no spec": ({}, True),
    "a queue of its own": ({"spec": {"queue": "mine"}}, False),
    "the group of a vcjob": ({"metadata": owned_by()}, False),
    "the group of a Kubernetes Job": ({"metadata": owned_by("batch/v1")}, True),
}


@pytest.mark.parametrize(("spec", "destination", "want"), CASES.values(), ids=list(CASES))
def test_validation(spec, destination, want):
    assert_findings(validate_pod_group(PodGroup.model_validate({"spec": spec}), destination).faults, want)


@pytest.mark.parametrize(("job", "want"), OWNERS.values(), ids=list(OWNERS))
def test_a_group_returns_to_a_closing_queue_only_for_a_job_admitted_there(job, want):
    group = PodGroup.model_validate({"metadata": owned_by()})
    assert_findings(validate_pod_group(group, CLOSING, job and Job.model_validate(job)).faults, want)


@pytest.mark.parametrize(("raw", "want"), MOVES.values(), ids=list(MOVES))
def test_who_follows_the_namespace(raw, want):
    assert follows_namespace(raw, PodGroup.model_validate(raw).metadata) is want


def test_only_an_annotated_namespace_moves_a_group():
    assert in_queue_of_namespace({}, ObjectMeta(annotations={GROUP_QUEUE_NAME: "q"})) == {"spec": {"queue": "q"}}
    assert in_queue_of_namespace({}, ObjectMeta()) == {}
