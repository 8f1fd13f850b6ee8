"""What the tools make of a job that has no PodGroup and no pods on this cluster."""

import pytest

from pumice.api import dispatch
from pumice.api.kinds import HYPER_JOB, JOB, MEMBER_CLUSTER
from pumice.api.member_cluster import MemberCluster
from pumice.api.objects import Key
from pumice_cli.listings.clusters import cells
from pumice_insight.explain import dry_run, explain
from pumice_insight.explain.lookup import find
from pumice_insight.explain.rehearsal import changed
from pumice_insight.jobs import job_rows
from pumice_insight.redaction import redact
from pumice_sandbox.builders import job, manifest, queue, task
from pumice_scheduler.shell.profile import Profile
from pumice_simulator.admission import OfflineAdmission
from pumice_simulator.simulation import simulate
from tests.insight.test_explain import cluster
from tests.simulator.workloads import at, node

MARK = {dispatch.DISPATCH: "true"}
FAR = Key("default", "far")


def dispatched(member="", phase="Pending", reason="", message="", metadata=None, **placed):
    """As a snapshot has it."""
    placement = {dispatch.PLACEMENT: dispatch.Placement(job_uid="far", member=member, **placed).encode()}
    raw = at(-600, job("far", task("w", 2, gpu=2), annotations=MARK | placement, schedulerName="volcano"))
    status = {"state": {"phase": phase, "reason": reason, "message": message}, "running": 2 * (phase == "Running")}
    return redact(JOB, raw | {"metadata": raw["metadata"] | {"uid": "far", **(metadata or {})}, "status": status})


def hub_with(*objects):
    return changed(cluster(node(gpus=4)), objects, ())


GOING = {"deletionTimestamp": "2030-01-01T00:00:00Z", "finalizers": [dispatch.FINALIZER]}
HELD_COPY = {"labels": {dispatch.HUB_UID: "u"}, "annotations": {dispatch.HELD: "true"}}
CAUSES = {
    "unseen": (dispatched(reason=dispatch.WAITING_FOR_DISPATCHER, message="waits"), "no-dispatcher", "no dispatcher"),
    "no member fits": (dispatched(reason="NoRoom", message="b has 0 of 4 GPUs"), "not-dispatched", "0 of 4 GPUs"),
    "it waits there": (dispatched("b", reason="QueueNotFound", message="no queue"), "on-member", "o queue"),
    "it restarts there": (dispatched("b", "Restarting"), "on-member", "cluster b"),
    "it runs there": (dispatched("b", "Running"), "running", "on cluster b, with 2 pods"),
    "its member is down": (dispatched("b", "Running", "MemberNotReady", "b is down"), "member-lost", "not known"),
    "it is suspended": (dispatched("b", "Aborted"), "suspended", "cluster b"),
    "it has failed": (dispatched("b", "Failed"), "failed", "cluster b"),
    "it is being deleted": (dispatched("b", "Running", metadata=GOING), "deleting", "once its copy there has gone"),
    "a member's copy is held": (dispatched(metadata=HELD_COPY), "copy-held", "hub's dispatcher"),
    "the hub is its member": (dispatched("a", in_place=True), "starting", ""),
}


@pytest.mark.parametrize(("raw", "cause", "says"), CAUSES.values(), ids=list(CAUSES))
def test_explain(raw, cause, says):
    answer = explain(hub_with(raw), JOB, FAR)
    assert answer.cause == cause
    assert says in " ".join([answer.headline, *answer.details])


def hyper_job(phase="", reason="", *jobs, generation=1):
    template = {"tasks": [task("w", 1)], "plugins": {"ssh": ["--ssh-private-key=secret"]}}
    spec = {"replicatedJobs": [{"name": "a", "templateSpec": template}], "plugins": template["plugins"]}
    entry = {
        "name": "a",
        "jobStates": {f"far-a-{index}": {"phase": each} for index, each in enumerate(jobs)},
        "jobRecords": {f"far-a-{index}": {"cluster": "b"} for index, each in enumerate(jobs) if each != "Pending"},
    }
    state = {"phase": phase, "reason": reason, "message": "as it says"}
    status = {"state": state, "replicatedJobsStatus": [entry], "observedGeneration": 1} if phase else {}
    raw = at(-600, manifest(HYPER_JOB, "far", spec=spec, status=status))
    return redact(HYPER_JOB, raw | {"metadata": raw["metadata"] | {"namespace": "default", "generation": generation}})


HYPER_JOB_CAUSES = {
    "unseen": (hyper_job(), "no-dispatcher", "Switch on pumice-dispatcher"),
    "a name is taken": (hyper_job("Pending", "ForeignJob"), "jobs-not-made", "As it says"),
    "one waits": (hyper_job("Running", "NoRoom", "Running", "Pending"), "jobs-wait", "pumice explain far-a-1 -n"),
    "a member is down": (hyper_job("Running", "MemberNotReady", "Running"), "member-lost", "pumice clusters"),
    "all run": (hyper_job("Running", "", "Running", "Running"), "running", "on cluster b: far-a-0 and far-a-1"),
    "an edit is unseen": (hyper_job("Running", "", "Running", generation=2), "running", "latest edit"),
    "it has failed": (hyper_job("Failed", "", "Aborted"), "failed", "Aborted on cluster b"),
    "it has completed": (hyper_job("Completed", "", "Completed"), "completed", "finished"),
}


@pytest.mark.parametrize(("raw", "cause", "says"), HYPER_JOB_CAUSES.values(), ids=list(HYPER_JOB_CAUSES))
def test_explain_a_hyperjob(raw, cause, says):
    snapshot = hub_with(raw)
    answer = explain(snapshot, *find(snapshot, "default", "far"))
    assert (answer.cause, "secret" in str(raw)) == (cause, False)
    assert says in str(answer.to_json())


def test_its_row_has_the_members_counts():
    (row,) = job_rows(hub_with(dispatched("b", "Running")))
    assert (row.dispatch, row.running, row.replicas, row.waiting) == ((True, "b", False), 2, 2, False)


@pytest.mark.parametrize("raw", [dispatched("b", "Running"), dispatched()], ids=["placed", "waiting"])
def test_it_takes_no_room_in_a_copy_of_the_hub(raw):
    alias = raw | {
        "kind": "VolcanoJob",
        "metadata": raw["metadata"] | {"uid": "alias", "annotations": {}},
        "status": {},
    }
    (answer,) = dry_run(hub_with(raw, alias), [job("near", task("w", 1, gpu=4))])
    assert answer.cause == "would-start"
    history = simulate([node(gpus=4), raw, alias], Profile(), from_scratch=True)
    assert (history.pods, history.notes) == (
        [],
        ["Job default/far: left out: it is on another cluster, or waits to be dispatched"],
    )


def test_a_manifest_is_simulated_on_one_cluster_with_a_note():
    history = simulate([node(), job("far", task("w", 2, run_time="1s"), annotations=MARK)], Profile())
    assert (len(history.pods), history.notes) == (
        2,
        ["Job default/far: is run on this cluster, since dispatch is not simulated"],
    )


def test_a_dry_run_promises_no_nodes_to_what_will_be_dispatched():
    worker = task("w", 1)
    hyper_job = manifest(HYPER_JOB, "h", spec={"replicatedJobs": [{"name": "a", "templateSpec": {"tasks": [worker]}}]})
    objects = queue("wide", annotations=MARK), job("a", worker, annotations=MARK), job("b", worker, queue="wide")
    answers = dry_run(hub_with(), [*objects, hyper_job, job("c", worker)])
    causes = {answer.subject.key.name: answer.cause for answer in answers}
    assert causes == {"a": "accepted", "b": "accepted", "h": "accepted", "c": "would-start"}


def test_both_kinds_are_checked_without_a_cluster():
    entry = {"name": "a", "templateSpec": {"tasks": [task("w", 1)], "minAvailable": 2}, "clusterName": "b"}
    objects = manifest(HYPER_JOB, "h", spec={"replicatedJobs": [entry]}), manifest(MEMBER_CLUSTER, "b", spec={"hub": 1})
    fields = [fault.field for raw in objects for fault in OfflineAdmission().admit(raw).faults]
    assert fields == [
        "spec.replicatedJobs[0].clusterName",
        "spec.replicatedJobs[0].templateSpec.minAvailable",
        "spec.hub",
    ]


ROOM = {
    "nodes": 2,
    "jobs": 1,
    "allocatable": {"cpu": "16", "pods": "9", "nvidia.com/gpu": "8"},
    "free": {"cpu": "500m"},
}
MEMBERS = {
    "ready": ({"status": "True"}, ["Ready", "2", "1", "0/8 gpu, 0.5/16 cpu", ""]),
    "its figures are old": ({"status": "False", "message": "refused"}, ["NotReady", "-", "1", "-", "refused"]),
    "nobody has looked": ({"type": "Other"}, ["NotReady", "-", "1", "-", "no dispatcher has reported on it"]),
}


@pytest.mark.parametrize(("condition", "want"), MEMBERS.values(), ids=list(MEMBERS))
def test_the_line_of_a_member(condition, want):
    member = MemberCluster.model_validate({"status": ROOM | {"conditions": [{"type": "Ready"} | condition]}})
    assert [getattr(cell, "text", cell) for cell in cells(member)[1:]] == want
