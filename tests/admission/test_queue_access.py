"""A queue's limits on namespaces and priorities, and its scheduling gate."""

import pytest

from pumice.api import kinds
from pumice.api.job import Job
from pumice.api.keys import (
    ALLOWED_NAMESPACES,
    GROUP_QUEUE_NAME,
    MAX_PRIORITY,
    MAX_RUNNING_JOBS,
    QUEUE_ALLOCATION_GATE,
    RUNNING_ESTIMATE,
)
from pumice_admission.rules.queue_access import Access, Submission
from pumice_sandbox.builders import job, manifest, pod, pod_group, queue, task
from tests.admission.helpers import OneQueue, assert_findings, make_queue, review

NAMESPACE, PRIORITY = "takes no work from namespace default", "PriorityClass high has the value 1000"
HIGH = {"priorityClassName": "high"}
OWNER = {"apiVersion": kinds.JOB.api_version, "kind": "Job", "name": "j", "uid": "1", "controller": True}


class Limited(OneQueue):
    def __init__(self, namespaces="other"):
        self.queue = make_queue("q", annotations={ALLOWED_NAMESPACES: namespaces, MAX_PRIORITY: "1"})

    async def job(self, key):
        return Job.model_validate({"metadata": {"uid": "1"}, "spec": {"queue": "q"}})


def vcjob(task_class="", **spec):
    raw = job("j", task("w", 1), queue="q", **spec)
    if task_class:
        raw["spec"]["tasks"][0]["template"]["spec"]["priorityClassName"] = task_class
    return raw


def cron_job(**spec):
    return manifest(kinds.CRON_JOB, "c", spec={"schedule": "@daily", "jobTemplate": {"spec": vcjob(**spec)["spec"]}})


def owned(raw):
    return raw | {"metadata": raw["metadata"] | {"ownerReferences": [OWNER]}}


def both(queue_field="spec.queue", below=""):
    return [(below + queue_field, NAMESPACE), (f"{below}spec.priorityClassName", PRIORITY)]


IN_QUEUE = {"annotations": {GROUP_QUEUE_NAME: "q"}}
NEW = {
    "a job": ("jobs", vcjob(**HIGH), both()),
    "a VolcanoJob": ("volcanojobs", vcjob(**HIGH), both()),
    "a CronJob": ("cronjobs", cron_job(**HIGH), both(below="spec.jobTemplate.")),
    "a group": ("podgroups", pod_group("g", 1, "q", **HIGH), both()),
    "the group of a job that is in the queue": ("podgroups", owned(pod_group("g", 1, "q", **HIGH)), []),
    "a bare pod": ("pods", pod("p", **IN_QUEUE, **HIGH), both(f"metadata.annotations[{GROUP_QUEUE_NAME}]")),
    "a pod that has a controller": ("pods", owned(pod("p", **IN_QUEUE, **HIGH)), []),
    "a pod that has a group": ("pods", pod("p", "g", **IN_QUEUE, **HIGH), []),
    "a pod of another scheduler": ("pods", pod("p", **IN_QUEUE, schedulerName="other"), []),
}


@pytest.mark.parametrize(("resource", "raw", "want"), NEW.values(), ids=list(NEW))
def test_new_work_is_held_to_the_limits(resource, raw, want):
    assert_findings(review(f"/{resource}/validate", raw, lookups=Limited()).faults, want)


@pytest.mark.parametrize(
    ("raw", "want"),
    [
        (vcjob("low", priorityClassName="low"), []),
        (vcjob(priorityClassName="yet-to-be-made"), []),
        (vcjob("high", priorityClassName="low"), [("spec.tasks[0].template.spec.priorityClassName", PRIORITY)]),
    ],
)
def test_the_priority_of_each_task_counts(raw, want):
    assert_findings(review("/jobs/validate", raw, lookups=Limited("a,default")).faults, want)


def test_a_job_template_is_only_warned():
    verdict = review("/jobtemplates/validate", vcjob(**HIGH), lookups=Limited())
    assert not verdict.faults
    assert_findings(verdict.warnings, both())


UPDATES = {
    "a job stays editable": ("jobs", vcjob(**HIGH), vcjob(**HIGH, minAvailable=1), []),
    "it may get a lower priority": ("jobs", vcjob(**HIGH), vcjob(priorityClassName="low"), []),
    "but no higher one": ("jobs", vcjob(), vcjob(**HIGH), both()[1:]),
    "a CronJob stays editable": ("cronjobs", cron_job(**HIGH), cron_job(**HIGH, maxRetry=9), []),
    "and answers for what is new": ("cronjobs", cron_job(), cron_job(**HIGH), both(below="spec.jobTemplate.")[1:]),
}


@pytest.mark.parametrize(("resource", "old", "new", "want"), UPDATES.values(), ids=list(UPDATES))
def test_updates(resource, old, new, want):
    assert_findings(review(f"/{resource}/validate", new, old, lookups=Limited()).faults, want)


def test_a_child_cannot_lift_the_limits_of_a_queue_above_it():
    team = make_queue("team", annotations={ALLOWED_NAMESPACES: "default", MAX_PRIORITY: "5000"})
    access = Access([team, make_queue("lab"), Limited().queue], {"high": 1000})
    assert [fault.message for fault in access.faults(Submission("team", "default", {"high": "field"}))] == [
        f"queue q, which is above team, {NAMESPACE}: see its {ALLOWED_NAMESPACES}",
        f"{PRIORITY}, but queue q, which is above team, allows at most 1: see its {MAX_PRIORITY}",
    ]


def test_a_queue_is_refused_for_limits_that_it_brings_and_that_cannot_be_read():
    raw = queue("q", annotations={ALLOWED_NAMESPACES: "a b", MAX_PRIORITY: "x, so y", MAX_RUNNING_JOBS: "-1"})
    assert [*map(str, review("/queues/validate", raw).faults)] == [
        f"metadata.annotations[{ALLOWED_NAMESPACES}]: 'a b' is not the name of a namespace",
        f"metadata.annotations[{MAX_PRIORITY}]: 'x, so y' is not an integer",
        f"metadata.annotations[{MAX_RUNNING_JOBS}]: '-1' is not a number of jobs",
    ]
    assert not review("/queues/validate", raw, raw).faults


@pytest.mark.parametrize(("resource", "raw"), [("jobs", vcjob()), ("podgroups", pod_group("g", 1))])
def test_an_unreadable_estimate_is_warned_of(resource, raw):
    raw["metadata"]["annotations"] = {RUNNING_ESTIMATE: "soon"}
    verdict = review(f"/{resource}/validate", raw)
    assert not verdict.faults
    assert_findings(verdict.warnings, [(f"metadata.annotations[{RUNNING_ESTIMATE}]", "has no effect")])


ASKS = {"annotations": {QUEUE_ALLOCATION_GATE: "true"}}
OURS, THEIRS = {"name": QUEUE_ALLOCATION_GATE}, {"name": "theirs"}
GATES = {
    "it asks": (pod("p", **ASKS), [OURS], 0),
    "after the pod's own gates": (pod("p", **ASKS, schedulingGates=[THEIRS]), [THEIRS, OURS], 0),
    "once": (pod("p", **ASKS, schedulingGates=[OURS]), [OURS], 0),
    "it does not ask": (pod("p", annotations={QUEUE_ALLOCATION_GATE: "false"}), None, 0),
    "it names its node": (pod("p", **ASKS, nodeName="n"), None, 0),
    "another scheduler may never lift it": (pod("p", **ASKS, schedulerName="other"), [OURS], 1),
}


@pytest.mark.parametrize(("raw", "gates", "warnings"), GATES.values(), ids=list(GATES))
def test_the_scheduling_gate(raw, gates, warnings):
    verdict = review("/pods/mutate", raw, queue_gates=True)
    assert (verdict.mutated["spec"].get("schedulingGates"), len(verdict.warnings)) == (gates, warnings)
    assert review("/pods/mutate", raw).mutated == raw
