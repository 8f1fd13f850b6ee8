import pytest

from pumice.api.job import JobAction, JobPhase
from pumice_controllers.job.census import Counts
from pumice_controllers.job.phases import on_action, on_counts
from tests.controllers.builders import make_job, task

STOPS = {"AbortJob": "Aborting soft 0", "TerminateJob": "Terminating soft 0", "CompleteJob": "Completing soft 0"}
SUSPENDED = {"ResumeJob": "Restarting soft 0", "TerminateJob": "Terminating soft 0"}


def restarts(retries):
    targeted = dict.fromkeys(("RestartTask", "RestartPod", "RestartPartition"), f"Restarting targeted {retries}")
    return {"RestartJob": f"Restarting hard {retries}", **targeted}


# The next phase, the teardown and the retries spent. An action that is not listed does nothing.
ACTIONS = {
    "Pending": STOPS | restarts(1),
    "Running": STOPS | restarts(1),
    "Restarting": STOPS | restarts(0),
    "Aborting": SUSPENDED,
    "Aborted": SUSPENDED,
    "Completing": {},
    "Completed": {},
    "Terminating": {},
    "Terminated": {},
    "Failed": {},
}


def described(step):
    return step and f"{step.phase} {step.teardown.name.lower()} {step.retry_count}"


@pytest.mark.parametrize("action", [*JobAction, "SyncJob", ""])
@pytest.mark.parametrize("phase", JobPhase)
def test_every_action_in_every_phase(phase, action):
    assert described(on_action(phase, action, retry_count=0, max_retry=3)) == ACTIONS[phase].get(action)


@pytest.mark.parametrize("action", ["RestartJob", "RestartPod"])
def test_the_last_attempt_keeps_its_finished_pods(action):
    assert described(on_action(JobPhase.RUNNING, action, retry_count=2, max_retry=3)) == "Restarting soft 3"


def case(phase, want, *, terminating=0, retries=0, spec=None, flags=None, **pods):
    """The job has the tasks a and b of two pods each. Pods are given as `a_running=2`."""
    job = make_job(task("a", 2), task("b", 2), status={"state": {"phase": phase}, "retryCount": retries}, **spec or {})
    by_task = {(name.split("_")[0], name.split("_")[1].title()): count for name, count in pods.items()}
    return job, Counts(by_task, terminating), flags or {}, want


ELASTIC = {"minAvailable": 2}
COUNTS = {
    "a job waits for its whole gang": case("Pending", None, a_running=2, b_running=1, b_pending=1),
    "ended pods count as started": case("Pending", "Running", a_running=2, b_failed=1, b_succeeded=1),
    "Running is never skipped": case("Pending", "Running", a_succeeded=2, b_succeeded=2),
    "one failure does not end a job": case("Running", None, a_running=2, b_running=1, b_failed=1),
    "all succeeded": case("Running", "Completed", a_succeeded=2, b_succeeded=2),
    "a task fell short": case("Running", "Failed", a_succeeded=2, b_succeeded=1, b_failed=1),
    "a small gang ignores task minimums": case("Running", "Completed", spec=ELASTIC, a_succeeded=2, b_failed=2),
    "too few for the gang": case("Running", "Failed", spec=ELASTIC, a_succeeded=1, a_failed=1, b_failed=2),
    "minSuccess ends a job early": case("Running", "Completed", spec={"minSuccess": 1}, a_succeeded=1, b_running=2),
    "minSuccess was missed": case("Running", "Failed", spec=ELASTIC | {"minSuccess": 3}, a_succeeded=2, b_failed=2),
    "a timer has the last word": case("Running", None, flags={"timers_running": True}, a_failed=2, b_failed=2),
    "a broken gang is Pending again": case("Running", "Pending", a_running=2, b_running=1, b_pending=1),
    "spare pods may be pending": case("Running", None, spec=ELASTIC, a_running=2, b_pending=2),
    "a restart waits for room for the gang": case("Restarting", None, terminating=1),
    "a restart goes on when the gang has room": case("Restarting", "Pending", spec=ELASTIC, terminating=2),
    "a restart waits for its deletes": case("Restarting", None, flags={"requests_pending": True}),
    "the attempts are used": case("Restarting", "Failed", retries=3, terminating=4),
    "Aborting waits for pods to go": case("Aborting", None, terminating=1),
    "Aborting waits for a pod on its way": case("Aborting", None, flags={"requests_pending": True}),
    "Aborting ends": case("Aborting", "Aborted", a_succeeded=1),
    "Completing ends": case("Completing", "Completed"),
    "Terminating ends": case("Terminating", "Terminated"),
    **{f"{phase} stays": case(phase, None) for phase in ("Aborted", "Completed", "Terminated", "Failed")},
}


@pytest.mark.parametrize(("job", "counts", "flags", "want"), COUNTS.values(), ids=list(COUNTS))
def test_where_the_pods_lead(job, counts, flags, want):
    outcome = on_counts(job, counts, **flags)
    assert (outcome and outcome[0]) == want


def test_a_job_scaled_to_nothing_keeps_running():
    assert on_counts(make_job(task("w", 0), status={"state": {"phase": "Running"}}), Counts()) is None
