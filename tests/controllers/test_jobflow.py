import orjson
import pytest

from pumice.api.jobflow import JobFlow, JobTemplate
from pumice.api.kinds import JOB_FLOW, JOB_TEMPLATE
from pumice.api.objects import format_time
from pumice_controllers.jobflow.status import MAX_STEPS, flow_status
from pumice_controllers.jobflow.steps import CREATED_BY_FLOW, CREATED_BY_TEMPLATE, progress_of, step_manifests
from tests.controllers.owner_builders import EPOCH, make_source, owned_job


def step(name, *targets, **probe):
    return {"name": name, "dependsOn": {"targets": targets, "probe": probe or None}}


def flow(*steps):
    return make_source(JOB_FLOW, JobFlow, {"flows": steps}).resource


def jobs(**phases):
    return {f"o-{name}": owned_job(f"o-{name}", phase) for name, phase in phases.items()}


def after(resource, *snapshots):
    for snapshot in snapshots:
        resource = resource.model_copy(update={"status": flow_status(resource, snapshot, [], EPOCH)})
    return resource


def ready(resource, snapshot):
    progress = progress_of(resource, snapshot)
    return "".join(each.name for each in progress.unstarted() if not progress.awaited_by(each))


CHAIN = flow(step("a"), step("b", "a"))
JOIN = flow(step("a"), step("b"), step("c", "a", "b"))

# The flow and what its jobs have been; then its phase and reason, and the steps that may start.
CASES = {
    "a target is awaited": (CHAIN, [jobs(a="Running")], "Running", "WaitingForSteps", ""),
    "a pending job": (CHAIN, [jobs(a="Pending")], "Pending", "StepPending", ""),
    "all targets are awaited": (JOIN, [jobs(a="Completed", b="Completing")], "Running", "WaitingForSteps", ""),
    "success in one pass": (CHAIN, [jobs(a="Completed", b="Completed")], "Succeed", "", ""),
    "finished steps are remembered": (CHAIN, [jobs(a="Completed"), {}, jobs(b="Completed"), {}], "Succeed", "", ""),
    "a restart does not make it Pending": (
        CHAIN,
        [jobs(a="Running"), jobs(a="Pending")],
        "Running",
        "StepPending",
        "",
    ),
    "a failed job": (CHAIN, [jobs(a="Failed")], "Failed", "StepFailed", ""),
    "a terminated job": (CHAIN, [jobs(a="Running"), jobs(a="Terminated")], "Failed", "StepFailed", ""),
    "an aborted job": (CHAIN, [jobs(a="Aborted")], "Pending", "StepAborted", ""),
    "a name that is used twice": (flow(step("a"), step("a")), [jobs(a="Completed")], "Succeed", "", ""),
    "the job of a removed step": (flow(step("a")), [jobs(a="Completed", b="Failed")], "Succeed", "", ""),
    "no steps": (flow(), [{}], "Pending", "NoSteps", ""),
    "an unknown target": (flow(step("a", "x"), step("b")), [{}], "Pending", "InvalidDependencies", "b"),
    "a circle": (flow(step("a", "b"), step("b", "a")), [{}], "Pending", "InvalidDependencies", ""),
}


@pytest.mark.parametrize(("resource", "snapshots", "phase", "reason", "starts"), CASES.values(), ids=list(CASES))
def test_phase_and_reason(resource, snapshots, phase, reason, starts):
    resource = after(resource, *snapshots)
    state = resource.status.state
    assert (state.phase, state.reason, ready(resource, snapshots[-1])) == (phase, reason, starts)
    assert after(resource, snapshots[-1]) == resource


def test_only_a_step_that_had_not_finished_runs_again():
    assert ready(after(JOIN, jobs(a="Completed", b="Running")), {}) == "b"


def test_a_failure_names_the_step_and_its_cause():
    status = after(CHAIN, {"o-a": owned_job("o-a", "Failed", message="pod o-a-w-0 exited with 3")}).status
    assert status.state.message == "job o-a of step a is Failed: pod o-a-w-0 exited with 3"


RUNNING = [{"taskName": "w", "phase": "Running"}]
PROBES = {
    "all pods run": ({"taskStatusList": RUNNING}, {"Running": 2}, "b"),
    "one has already succeeded": ({"taskStatusList": RUNNING}, {"Running": 1, "Succeeded": 1}, "b"),
    "one is still pending": ({"taskStatusList": RUNNING}, {"Running": 1, "Pending": 1}, ""),
    "another phase": ({"taskStatusList": [{"taskName": "w", "phase": "Succeeded"}]}, {"Running": 2}, ""),
    "another job's task": ({"taskStatusList": [{"taskName": "x", "phase": "Running"}]}, {"Running": 2}, ""),
    "a probe that is not made": ({"taskStatusList": RUNNING, "tcpSocketList": [{"port": 80}]}, {"Running": 2}, ""),
}


@pytest.mark.parametrize(("probe", "pods", "starts"), PROBES.values(), ids=list(PROBES))
def test_a_probe_starts_a_step_early_and_never_holds_it_back(probe, pods, starts):
    resource = flow(step("a"), step("b", "a", **probe))
    assert ready(resource, {"o-a": owned_job("o-a", taskStatusCount={"w": {"phase": pods}})}) == starts
    assert ready(resource, jobs(a="Completed")) == "b"


def test_jobs_are_listed_by_phase():
    phases = {"a": "Pending", "b": "Running", "c": "Failed", "d": "Completed", "e": "Terminated", "f": "Aborted"}
    status = after(flow(*map(step, "abcdefg")), jobs(g="Completing", **phases)).status.model_dump()
    lists = ["pendingJobs", "runningJobs", "failedJobs", "completedJobs", "terminatedJobs", "unKnowJobs"]
    assert [status[name] for name in lists] == [(f"o-{name}",) for name in phases]


def test_each_change_of_phase_closes_a_period():
    passes = [{"o-a": owned_job("o-a", phase, at=at)} for phase, at in (("Pending", 0), ("Running", 5), ("Running", 5))]
    (history,) = after(CHAIN, *passes).status.job_status_list
    periods = [(period.state, period.end_timestamp) for period in history.running_histories]
    assert periods == [("Pending", format_time(EPOCH + 5)), ("Running", None)]


def test_the_status_of_the_largest_flow_fits_an_object_however_often_its_jobs_restart():
    names = [f"a-step-with-a-rather-long-name-{index}" for index in range(MAX_STEPS)]
    passes = [jobs(**dict.fromkeys(names, phase)) for phase in ("Running", "Restarting")]
    status = after(flow(*map(step, names)), *passes * 4).status
    assert len(orjson.dumps(status.model_dump(mode="json", exclude_defaults=True))) < 900_000


def test_a_mark_that_is_too_long_for_a_label_is_only_an_annotation():
    source = make_source(JOB_FLOW, JobFlow, {"flows": [step("a")]}, name="f" * 58)
    (job,) = step_manifests(source, {"a": make_source(JOB_TEMPLATE, JobTemplate, {})})
    assert job["metadata"]["labels"] == {CREATED_BY_TEMPLATE: "default.a"}
    assert job["metadata"]["annotations"][CREATED_BY_FLOW] == "default." + "f" * 58
