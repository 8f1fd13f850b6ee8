"""What the demo concludes from API objects, and how it draws them."""

import pytest

from pumice.api.kinds import BATCH_JOB, CRON_JOB, DEPLOYMENT, JOB, JOB_FLOW, POD, POD_GROUP
from pumice_cli.demo.outcomes import OUTCOME_OF, Outcome, State
from pumice_cli.demo.picture import Picture
from pumice_cli.demo.snapshot import take_snapshot
from pumice_cli.terminal import make_console
from pumice_sandbox.builders import job, pod, pod_group, task
from pumice_sandbox.nodes import NodeShape, numbered_nodes


def having(body, **status):
    return {**body, "status": status}


def condition(name, status, message):
    return [{"type": name, "status": status, "message": message}]


def job_in(phase, message="", **template):
    return having(job("j", task("w", 1, **template)), state={"phase": phase, "message": message})


OUTCOMES = {
    "a new job waits": (JOB, job("j", task("w", 1)), Outcome(State.WAITING)),
    "a waiting job says why": (JOB, job_in("Pending", "no room"), Outcome(State.WAITING, "no room")),
    "a job that can end is followed further": (JOB, job_in("Running"), Outcome(State.RUNNING)),
    "one that cannot is not": (JOB, job_in("Running", restartPolicy="Always"), Outcome(State.SERVING)),
    "an aborted job has failed": (JOB, job_in("Aborted"), Outcome(State.FAILED, "Aborted")),
    "a flow runs while one of its jobs does": (
        JOB_FLOW,
        having({}, state={"phase": "Running", "message": "b waits for a"}, runningJobs=["a"]),
        Outcome(State.RUNNING),
    ),
    "a flow that is stuck between steps waits": (
        JOB_FLOW,
        having({}, state={"phase": "Running", "message": "no room for b"}),
        Outcome(State.WAITING, "no room for b"),
    ),
    "a flow fails with its step": (
        JOB_FLOW,
        having({}, state={"phase": "Failed", "message": "a failed"}),
        Outcome(State.FAILED, "a failed"),
    ),
    "a CronJob is not waited for": (CRON_JOB, {"spec": {"schedule": "@daily"}}, Outcome(State.SCHEDULED, "@daily")),
    "a pod says why it waits": (
        POD,
        having(pod("p"), phase="Pending", conditions=condition("PodScheduled", "False", "no node")),
        Outcome(State.WAITING, "no node"),
    ),
    "a running group's old reason is ignored": (
        POD_GROUP,
        having(pod_group("g", 1), phase="Running", conditions=condition("Unschedulable", "True", "stale")),
        Outcome(State.SERVING),
    ),
    "a Deployment needs every replica": (
        DEPLOYMENT,
        having({"spec": {"replicas": 3}}, readyReplicas=2),
        Outcome(State.WAITING),
    ),
    "a Kubernetes Job fails by its condition": (
        BATCH_JOB,
        having({}, conditions=condition("Failed", "True", "backoff limit")),
        Outcome(State.FAILED, "backoff limit"),
    ),
}


@pytest.mark.parametrize(("kind", "body", "want"), OUTCOMES.values(), ids=list(OUTCOMES))
def test_outcome(kind, body, want):
    assert OUTCOME_OF[kind](body) == want


@pytest.fixture
def snapshot():
    owned = pod_group("train-uid", 2, "research")
    owned["metadata"]["ownerReferences"] = [{"apiVersion": JOB.api_version, "kind": JOB.kind, "name": "train"}]
    waiting = having(pod_group("[red]x", 1, "robots"), conditions=condition("Unschedulable", "True", "no room"))
    pods = [
        having(pod("a", "train-uid", gpu=3, nodeName="node-0"), phase="Running"),
        having(pod("b", "train-uid", gpu=3, nodeName="node-1"), phase="Succeeded"),
        having(pod("c", "[red]x", gpu=8), phase="Pending"),
    ]
    train = having(job("train", queue="research", minAvailable=2), state={"phase": "Running"})
    return take_snapshot(numbered_nodes(2, NodeShape()), [train], [owned, waiting], pods)


def test_only_pods_that_are_bound_and_have_not_ended_hold_gpus(snapshot):
    assert (snapshot.gpus_of("research"), snapshot.gpus_of("robots")) == (3, 0)
    assert [(gang.key.name, gang.pods, gang.placed, gang.reason) for gang in snapshot.gangs] == [
        ("[red]x", 1, 0, "no room"),
        ("train", 2, 1, ""),
    ]


def test_in_a_pipe_the_picture_is_plain_text_and_names_stay_as_they_are(snapshot, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    make_console().print(Picture().draw(snapshot))
    assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines() if line.strip()] == [
        "node-0 [RRR.....] node-1 [........]",
        "JOB QUEUE PHASE MIN RUNNING GPUS",
        "[red]x O robots Pending 1 0 0",
        "train R research Running 2 1 3",
    ]
