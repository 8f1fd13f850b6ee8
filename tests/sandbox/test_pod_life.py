from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pumice.api import keys
from pumice_sandbox.builders import pod
from pumice_sandbox.pod_life import Remove, Report, SimulatedPod, Stage, Wait, next_step

NOW = 1_700_000_000


def simulated(stage=Stage.RUNNING, restarts=0, deleting=False, **fields):
    new = SimulatedPod.of(pod("p", nodeName="n0", **fields))
    return replace(new, stage=stage, restarts=restarts, deleting=deleting)


def summary(step):
    if not isinstance(step, Report):
        return step
    container = step.status["containerStatuses"][0]
    [(state, details)] = container["state"].items()
    return step.status["phase"], details.get("exitCode", state), container["restartCount"]


CASES = {
    "a new pod starts": (simulated(Stage.NEW), 0, ("Running", "running", 0)),
    "without a run time it runs for ever": (simulated(), 1e9, None),
    "it waits out its run time": (simulated(run_time="1m"), 20, Wait(40)),
    "code 0 succeeds": (simulated(run_time="1s"), 1, ("Succeeded", 0, 0)),
    "another code fails": (simulated(run_time="1s", exit_code=3), 1, ("Failed", 3, 0)),
    "OnFailure lets a success end": (simulated(run_time="0s", restartPolicy="OnFailure"), 0, ("Succeeded", 0, 0)),
    "OnFailure keeps a failure": (
        simulated(run_time="0s", exit_code=1, restartPolicy="OnFailure"),
        0,
        ("Running", "waiting", 0),
    ),
    "Always keeps a success too": (simulated(run_time="0s", restartPolicy="Always"), 0, ("Running", "waiting", 0)),
    "the back-off doubles": (simulated(Stage.BACKING_OFF, restarts=3), 0, Wait(8)),
    "the back-off has a cap": (simulated(Stage.BACKING_OFF, restarts=2**31 - 1), 0, Wait(300)),
    "a restart is counted": (simulated(Stage.BACKING_OFF, restarts=1), 2, ("Running", "running", 2)),
    "a deleted pod is terminated first": (simulated(deleting=True), 0, ("Failed", 143, 0)),
    "and then removed": (simulated(Stage.ENDED, deleting=True), 0, Remove()),
    "a pod that has ended is left alone": (simulated(Stage.ENDED, run_time="nonsense"), 0, None),
}


@pytest.mark.parametrize(("state", "seconds", "want"), CASES.values(), ids=list(CASES))
def test_next_step(state, seconds, want):
    assert summary(next_step(state, seconds, NOW)) == want


def test_the_default_run_time_is_only_for_pods_that_can_end_and_name_none():
    pods = (simulated(), simulated(run_time="9s"), simulated(restartPolicy="Always"))
    assert [next_step(each, 0, NOW, default_run_time=5) for each in pods] == [Wait(5), Wait(9), None]


@pytest.mark.parametrize(
    ("annotation", "text"),
    [(keys.SIMULATED_RUN_TIME, text) for text in ("10", "soon", "-1s", "")]
    + [(keys.SIMULATED_EXIT_CODE, text) for text in ("256", "-1", "one", "", "9" * 5000)],
    ids=lambda text: text[-10:],
)
def test_a_bad_annotation_fails_the_pod_and_is_named(annotation, text):
    status = next_step(simulated(Stage.NEW, annotations={annotation: text}), 0, NOW).status
    assert status["phase"] == "Failed"
    assert annotation in status["message"]


@given(st.sampled_from(["Never", "OnFailure", "Always"]), st.integers(0, 255))
def test_a_pod_ends_unless_its_policy_restarts_it(policy, exit_code):
    raw = pod("p", nodeName="n0", run_time="1s", exit_code=exit_code, restartPolicy=policy)
    for _ in range(7):
        if step := next_step(SimulatedPod.of(raw), 1000, NOW):
            raw["status"] = step.status
    restarts = policy == "Always" or (policy == "OnFailure" and exit_code)
    final = SimulatedPod.of(raw)
    assert (final.stage, final.restarts) == ((Stage.RUNNING, 3) if restarts else (Stage.ENDED, 0))
