"""What needs no cluster: dry runs, and the causes that the tests' control plane cannot produce."""

import re
from pathlib import Path

import pytest

import pumice_insight.explain
from pumice.api import keys
from pumice.api.eviction import LAST_EVICTION
from pumice.api.kinds import JOB, POD, POD_GROUP
from pumice.api.objects import Key
from pumice_insight.errors import Refused
from pumice_insight.explain import dry_run, explain
from pumice_insight.explain.rehearsal import changed
from pumice_insight.snapshot import Snapshot
from pumice_sandbox.builders import job, pod, pod_group, queue, task
from pumice_scheduler.engine.configuration import DEFAULT, parse_configuration
from pumice_scheduler.shell.profile import Profile, annotation_name, encode
from tests.simulator.workloads import CLASSES, START, at, node

EVICTING = DEFAULT.replace(b"allocate, backfill", b"allocate, backfill, preempt")
UID = "0a1b2c3d-0000-4000-8000-0123456789ab"


def cluster(*objects, text=DEFAULT):
    profile = Profile(text)
    shown = {annotation_name(profile.scope): encode(profile, parse_configuration(text))}
    every = queue("root", annotations=shown), queue("default"), *CLASSES, *objects
    named = (raw | {"metadata": raw["metadata"] | {"uid": f"uid-{n}"}} for n, raw in enumerate(every))
    return changed(Snapshot(START, {}), [at(-600, raw) for raw in named], ())


def running(name, on, seconds=None, **fields):
    group = pod_group(name, 1, priorityClassName="low", annotations=seconds and {keys.RUNNING_ESTIMATE: f"{seconds}s"})
    status = {"phase": "Running", "startTime": at(-600, group)["metadata"]["creationTimestamp"]}
    return group | {"status": {"phase": "Running"}}, pod(f"{name}-0", name, nodeName=on, **fields) | {"status": status}


def test_a_dry_run_says_where_it_would_start():
    snapshot = cluster(node("a", gpus=4), node("b", gpus=4), *running("old", "a", gpu=1))
    (answer,) = dry_run(snapshot, [job("new", task("w", 2, gpu=2, nodeSelector={"kubernetes.io/hostname": "b"}))])
    assert answer.headline == "It would start now, with 2 pods on b."
    assert (answer.placements, answer.victims) == ({"new-w-0": "b", "new-w-1": "b"}, [])


def test_a_dry_run_names_its_victims_only_where_the_scheduler_would_evict():
    objects = node("a", gpus=4), *running("old", "a", 3600, gpu=4)
    urgent = job("urgent", task("w", 1, gpu=4), priorityClassName="high")
    (evicts,) = dry_run(cluster(*objects, text=EVICTING), [urgent])
    assert (evicts.cause, evicts.victims) == ("would-evict", [Key("default", "old-0")])
    (waits,) = dry_run(cluster(*objects), [urgent])
    assert (waits.cause, waits.victims) == ("nodes-busy", [])
    assert waits.start == pytest.approx(START + 3000, abs=20)


def test_no_start_is_promised_behind_a_job_that_declares_no_end():
    (answer,) = dry_run(cluster(node(gpus=4), *running("old", "n0", gpu=4)), [job("new", task("w", 1, gpu=1))])
    assert (answer.start, answer.outlook[:9]) == (None, "not known")


def test_a_dry_run_counts_the_queue_that_comes_with_the_job_and_reports_refusals():
    own, lost = job("own", task("w", 1), queue="fresh"), job("lost", task("w", 1), queue="absent")
    refused, started = dry_run(cluster(node()), [queue("fresh"), own, lost])
    assert (refused.subject.key.name, refused.cause, started.cause) == ("lost", "refused", "would-start")
    assert "absent" in refused.details[0]
    with pytest.raises(Refused, match="no Job"):
        dry_run(cluster(), [queue("fresh")])


def waiting(reason, **container):
    return {
        "phase": "Pending",
        "containerStatuses": [{"name": "main", "state": {"waiting": {"reason": reason}}} | container],
    }


@pytest.mark.parametrize(
    ("status", "cause", "says"),
    [
        (waiting("ImagePullBackOff"), "image-pull", "cannot pull its image"),
        (waiting("CrashLoopBackOff", lastState={"terminated": {"exitCode": 3}}), "crash-loop", "exit code 3"),
        (waiting("CreateContainerConfigError"), "container-error", "CreateContainerConfigError"),
        (waiting("ContainerCreating"), "not-started", "is on node n0"),
        ({"phase": "Failed", "reason": "Evicted"}, "failed", "Evicted"),
    ],
)
def test_what_the_kubelet_reports(status, cause, says):
    answer = explain(cluster(node(), pod("p", nodeName="n0") | {"status": status}), POD, Key("default", "p"))
    assert answer.cause == cause
    assert says in answer.headline


def test_a_missing_service_account_comes_with_the_command_that_makes_it():
    state = {"phase": "Pending", "reason": "FailedCreate", "message": 'serviceaccount "trainer" not found'}
    snapshot = cluster(node(), job("train", task("w", 1)) | {"status": {"state": state}})
    answer = explain(snapshot, JOB, Key("default", "train"))
    assert answer.cause == "service-account-missing"
    assert answer.remedies[0].command == "kubectl create serviceaccount trainer -n default"


def test_a_job_that_nobody_has_looked_at_points_to_the_services():
    answer = explain(cluster(node(), pod_group("g", 1), pod("p", "g")), POD_GROUP, Key("default", "g"))
    assert (answer.cause, answer.remedies[0].command) == ("no-scheduler", "pumice doctor")


@pytest.mark.parametrize(("when", "shown"), [("2027-01-15T07:50:00Z", r"\d\d:\d0"), ("once", "once")])
def test_the_last_eviction_names_the_job_that_gained(when, shown):
    group, member = running("g", "n0")
    group["metadata"]["annotations"] = {LAST_EVICTION: f"{when} preempt for PodGroup team/urgent-{UID}"}
    answer = explain(cluster(node(), group, member), POD_GROUP, Key("default", "g"))
    assert re.fullmatch(f"It last lost pods at {shown}.*, because of preempt for job team/urgent.", answer.details[-1])


def test_the_manual_lists_every_cause():
    source = "".join(path.read_text() for path in Path(pumice_insight.explain.__file__).parent.rglob("*.py"))
    causes = re.findall(r'(?:Layer\.\w+,|Barrier\([^,]+,|cause =)\s+"([a-z-]+)"', source)
    manual = (Path(__file__).parents[2] / "docs" / "explain.md").read_text()
    assert len(set(causes)) > 50
    assert [cause for cause in causes if f"`{cause}`" not in manual] == []
