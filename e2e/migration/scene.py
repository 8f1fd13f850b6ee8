"""A cluster at the instant after Volcano has stopped, with work in every state."""

import asyncio
import time
from datetime import datetime, timedelta, timezone

from e2e.controllers_support import command
from e2e.migration.leavings import (
    AN_HOUR_AGO,
    FAILED,
    GATE,
    NODE,
    PENDING,
    RUNNING,
    SUCCEEDED,
    Member,
    Volcano,
    job_spec,
    named,
    role,
)
from e2e.support import eventually, node
from pumice.api import kinds
from pumice.api.objects import format_time

CLAIM = "stored-pvc-0a1b2c3d4e5f"
OTHER_GATE = "example.com/other"
WIRING = {"svc": [], "ssh": [], "env": []}
TOUCHY = [{"events": ["PodFailed", "PodEvicted"], "action": "RestartJob"}]
VOLUME = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}

# A daily run that was due an hour ago, so that no other falls into the test.
_DUE = int(time.time() // 60 - 60) * 60
RUNS = [f"nightly-{(_DUE - days * 86400) // 60}" for days in (2, 1, 0)]


async def leave_behind(cluster):
    volcano = Volcano(cluster)
    await cluster.create(node(NODE, cpu=200, pods=200))
    await _queues(volcano)
    parts = (_working_jobs, _jobs_in_transit, _ended_jobs, _jobs_since_the_stop)
    await asyncio.gather(*(job for part in parts for job in part(volcano)))
    await asyncio.gather(_workloads(cluster, volcano), _cron_job(volcano), _flow(volcano))
    await cluster.create(command(kinds.JOB, "to-resume", "ResumeJob"), command(kinds.QUEUE, "to-close", "CloseQueue"))
    return volcano


async def _queues(volcano):
    for name in ("root", "default", "to-close"):
        await volcano.queue(name)
    await volcano.queue("shut", "Closed")
    await volcano.queue(
        "shrunk", "Closing", {"volcano.sh/closed-by-parent": "true"}, parent="shut", capability={"cpu": 1}
    )


def _pair(**fields):
    return job_spec(role("w", 2), **{"policies": TOUCHY, **fields})


def _both(member):
    return {"w-0": member, "w-1": member}


def _working_jobs(volcano):
    job = volcano.job
    master = role("m", 1, policies=[{"event": "TaskCompleted", "action": "CompleteJob"}])
    wired = job_spec(master, role("w", 2), plugins=WIRING, policies=TOUCHY, maxRetry=5)
    pods = {"m-0": RUNNING, "w-0": RUNNING, "w-1": Member(behind=2)}
    yield job(named("wired"), wired, "Running", pods, version=2, retries=1)
    volumes = [{"mountPath": "/data", "volumeClaimName": CLAIM, "volumeClaim": VOLUME}]
    yield job(named("stored"), _pair(volumes=volumes), "Running", _both(RUNNING))
    yield job(named("old-name"), _pair(), "Running", _both(RUNNING), old_name=True)
    yield job(named("over-quota"), _pair(queue="shrunk"), "Running", _both(RUNNING))
    halves = role("w", 4, partitionPolicy={"totalPartitions": 2, "partitionSize": 2, "minPartitions": 2})
    split = job_spec(halves, policies=[{"event": "PodFailed", "action": "RestartPartition"}])
    yield job(named("split"), split, "Running", {f"w-{index}": RUNNING for index in range(4)})
    yield job(named("limping"), _pair(), "Running", {"w-0": FAILED, "w-1": RUNNING})
    kept = {"w-0": Member("Failed", behind=3), "w-1": RUNNING}
    yield job(named("resumed"), _pair(), "Running", kept, version=3, retries=1)

    yield volcano.create(kinds.JOB, named("unseen"), spec=_pair(plugins=WIRING))
    yield job(named("queued"), _pair(), "Pending", group="Pending")
    yield job(named("half-made"), _pair(), "Pending", {"w-0": PENDING}, group="Inqueue")
    yield job(named("half-bound"), _pair(), "Pending", {"w-0": RUNNING, "w-1": PENDING}, group="Unknown")
    yield job(named("gated"), _pair(), "Pending", _both(Member("Pending", gates=(GATE,))), group="Inqueue")
    yield job(named("held"), _pair(), "Pending", _both(Member("Pending", gates=(OTHER_GATE, GATE))), group="Inqueue")
    staged = job_spec(role("a", 1), role("b", 1, dependsOn={"name": ["a"]}), minAvailable=1)
    yield job(named("staged"), staged, "Running", {"a-0": SUCCEEDED}, group="Completed")


def _jobs_in_transit(volcano):
    job, doomed = volcano.job, Member(behind=1, doomed=True)
    yield job(named("restarting"), _pair(plugins=WIRING), "Restarting", _both(doomed), version=1, retries=1)
    one = {"w-0": RUNNING, "w-1": Member(doomed=True)}
    yield job(named("restarting-a-pod"), _pair(), "Restarting", one, retries=1)
    last = {"w-0": Member("Failed", behind=1), "w-1": doomed}
    yield job(named("out-of-retries"), _pair(), "Restarting", last, version=3, retries=3)
    for phase in ("Aborting", "Completing", "Terminating"):
        yield job(named(phase.lower()), _pair(), phase, _both(doomed), version=1)


def _ended_jobs(volcano):
    """Each of Volcano's passes over such a job has raised its version."""
    job, done, failed = volcano.job, Member("Succeeded", behind=7), Member("Failed", behind=7)
    yield job(named("aborted"), _pair(), "Aborted", {"w-0": failed}, version=7)
    yield job(named("to-resume"), _pair(), "Aborted", {"w-0": done}, version=7, retries=2)
    yield job(named("completed"), _pair(ttlSecondsAfterFinished=86400), "Completed", _both(done), version=7)
    yield job(named("swept"), _pair(), "Completed", version=7)
    yield job(named("expired"), _pair(ttlSecondsAfterFinished=1800), "Completed", _both(done), version=7)
    yield job(named("failed"), _pair(), "Failed", _both(failed), version=7, retries=3)
    yield job(named("terminated"), _pair(), "Terminated", version=7)


def _jobs_since_the_stop(volcano):
    for name, member in {
        "tidied": Member("Succeeded", gone=True),
        "just-evicted": Member(gone=True),
        "just-failed": Member("Failed", counted_as="Running"),
    }.items():
        yield volcano.job(named(name), _pair(), "Running", {"w-0": member, "w-1": RUNNING})


async def _workloads(cluster, volcano):
    pod = role("w", 1)["template"]["spec"] | {"schedulerName": "volcano", "restartPolicy": "Always"}
    await volcano.adopt_and_bind("bare", await volcano.create(kinds.POD, named("bare"), spec=pod), 1)
    for kind, name, own in (
        (kinds.DEPLOYMENT, "web", {}),
        (kinds.STATEFUL_SET, "db", {"podManagementPolicy": "Parallel"}),
    ):
        template = {"metadata": {"labels": {"app": name}}, "spec": pod}
        spec = {"replicas": 2, "selector": {"matchLabels": {"app": name}}, "template": template, **own}
        await volcano.create(kind, named(name, annotations={"scheduling.volcano.sh/group-min-member": "2"}), spec=spec)

    async def four_pods():
        pods = await cluster.list(kinds.POD, label_selector="app")
        return len(pods) == 4 and pods

    for each in await eventually(four_pods):
        (owner,) = each["metadata"]["ownerReferences"]
        await volcano.adopt_and_bind(each["metadata"]["name"], owner | {"metadata": owner}, 2)


async def _cron_job(volcano):
    due, spec = datetime.fromtimestamp(_DUE, timezone(timedelta(hours=9))), job_spec(role("w", 1))
    schedule = {"schedule": f"{due.minute} {due.hour} * * *", "timeZone": "Asia/Tokyo", "concurrencyPolicy": "Forbid"}
    cron = await volcano.create(kinds.CRON_JOB, named("nightly"), spec=schedule | {"jobTemplate": {"spec": spec}})
    for days, name in zip((2, 1, 0), RUNS, strict=True):
        marks = {"volcano.sh/cronjob-scheduled-timestamp": (due - timedelta(days)).isoformat()}
        phase, pods = ("Completed", {}) if days else ("Running", {"w-0": RUNNING})
        job = await volcano.job(named(name, cron, annotations=marks), spec, phase, pods)
    active = {"apiVersion": job["apiVersion"], "kind": "Job"}
    active |= {field: job["metadata"][field] for field in ("name", "namespace", "uid", "resourceVersion")}
    # Volcano drops a status write that fails, so the time of the last run can lag.
    await volcano.set_status(kinds.CRON_JOB, cron, {"active": [active], "lastScheduleTime": format_time(_DUE - 86400)})


async def _flow(volcano):
    """The job of the first step is gone, that of the second is Completed, the third runs and the fourth waits."""
    spec, steps = job_spec(role("w", 1)), [{"name": "a"}]
    steps += [{"name": step, "dependsOn": {"targets": [target]}} for target, step in ("ab", "bc", "cd")]
    for step in steps:
        await volcano.create(kinds.JOB_TEMPLATE, named(step["name"]), spec=spec)
    flow = await volcano.create(kinds.JOB_FLOW, named("flow"), spec={"flows": steps, "jobRetainPolicy": "retain"})
    for step, phase, pods in (("b", "Completed", {}), ("c", "Running", {"w-0": RUNNING})):
        marks = {"volcano.sh/createdByJobFlow": "default.flow", "volcano.sh/createdByJobTemplate": f"default.{step}"}
        await volcano.job(named(f"flow-{step}", flow, labels=marks, annotations=marks), spec, phase, pods)
    phases = {"flow-a": "Completed", "flow-b": "Completed", "flow-c": "Running"}
    periods = {name: {"state": phase, "startTimestamp": AN_HOUR_AGO} for name, phase in phases.items()}
    status = {
        "state": {"phase": "Running"},
        "completedJobs": ["flow-a", "flow-b"],
        "runningJobs": ["flow-c"],
        "conditions": {name: {"phase": phase, "createTime": AN_HOUR_AGO} for name, phase in phases.items()},
        "jobStatusList": [{"name": name, **period, "runningHistories": [period]} for name, period in periods.items()],
    }
    await volcano.set_status(kinds.JOB_FLOW, flow, status)
