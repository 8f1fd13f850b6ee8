"""CronJobs, JobFlows and VolcanoJobs."""

import time
from pathlib import Path

import pytest
import yaml

from e2e.support import eventually, job, manifest, queue, stays, task
from pumice.api import keys
from pumice.api.kinds import (
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    CRON_JOB,
    JOB,
    JOB_FLOW,
    JOB_TEMPLATE,
    QUEUE,
    VOLCANO_JOB,
)
from pumice.api.objects import format_time

UPSTREAM = Path(__file__).parents[2] / "shared" / "upstream"
FOREVER = {"tasks": [task("w", 1)]}
QUICK = {"tasks": [task("w", 1, run_time="0s")]}


def cron_job(name, schedule, job_spec, **spec):
    return manifest(CRON_JOB, name, spec={"schedule": schedule, "jobTemplate": {"spec": job_spec}, **spec})


def flow(name, *steps, **spec):
    return manifest(JOB_FLOW, name, spec={"flows": list(steps), **spec})


def step(name, *targets, probe=None, **fields):
    return {"name": name, "dependsOn": {"targets": list(targets), "probe": probe}, **fields}


def template(name, spec):
    return manifest(JOB_TEMPLATE, name, spec=spec)


async def jobs_of(cluster, owner):
    return [name for name in await cluster.names(JOB) if name.startswith(f"{owner}-")]


async def says(cluster, kind, name, reason, words=""):
    async def check():
        status = await cluster.status(kind, name)
        state = status.get("state", status)
        assert state["reason"] == reason
        assert words in state["message"]
        return True

    await eventually(check, f"{name} says {reason}")


async def has_events(cluster, name, *reasons):
    async def missing():
        return set(reasons) - {event["reason"] for event in await cluster.events(name)}

    await eventually(missing, equals=set())


async def make_overdue(cluster, name):
    status = {"lastScheduleTime": "2010-01-01T00:00:00Z", "active": None}
    await cluster.patch(CRON_JOB, name, {"status": status}, subresource="status")


async def test_cron_jobs_obey_their_policies_and_say_why_they_wait(pumice):
    await pumice.add_nodes(1, cpu=64)
    await pumice.create(
        cron_job("pruned", "@every 1s", QUICK, successfulJobsHistoryLimit=1, concurrencyPolicy="Forbid"),
        cron_job("forbid", "@every 1s", FOREVER, concurrencyPolicy="Forbid"),
        cron_job("replace", "@every 1s", FOREVER, concurrencyPolicy="Replace"),
        cron_job("refused", "@every 1s", FOREVER | {"queue": "late"}, concurrencyPolicy="Forbid"),
        cron_job("asleep", "@every 1s", FOREVER, concurrencyPolicy="Forbid", suspend=True),
    )
    await says(pumice, CRON_JOB, "refused", "FailedCreate", "late")
    await pumice.create(queue("late"))
    await eventually(lambda: jobs_of(pumice, "refused"))

    await has_events(pumice, "replace", "ReplaceConcurrent")
    assert len(await jobs_of(pumice, "replace")) <= 1
    await pumice.delete(CRON_JOB, "replace")

    await says(pumice, CRON_JOB, "forbid", "ForbidConcurrent")
    (first,) = await jobs_of(pumice, "forbid")
    assert [each["name"] for each in (await pumice.status(CRON_JOB, "forbid"))["active"]] == [first]
    await pumice.delete(JOB, first)
    await eventually(lambda: jobs_of(pumice, "forbid"))
    await has_events(pumice, "forbid", "SuccessfulCreate", "ForbidConcurrent", "StaleReference")

    await says(pumice, CRON_JOB, "asleep", "Suspended")
    assert await jobs_of(pumice, "asleep") == []
    await make_overdue(pumice, "asleep")
    await pumice.patch(CRON_JOB, "asleep", {"spec": {"suspend": False}})
    await has_events(pumice, "asleep", "TooManyMissedTimes")
    assert len(await jobs_of(pumice, "asleep")) == 1

    await has_events(pumice, "pruned", "SawCompletedJob", "SuccessfulDelete")
    await pumice.patch(CRON_JOB, "pruned", {"spec": {"suspend": True}})

    async def kept():
        return [await pumice.phase(JOB, name) for name in await jobs_of(pumice, "pruned")]

    await eventually(kept, equals=["Completed"])
    assert "lastSuccessfulTime" in await pumice.status(CRON_JOB, "pruned")


async def test_jobs_that_ended_unrecorded_during_an_outage_expire_and_do_not_run_again(cluster):
    brief = FOREVER | {"ttlSecondsAfterFinished": 0}
    await cluster.create(
        queue("default"),
        cron_job("c", "@every 87600h", brief),
        template("a", brief),
        flow("f", step("a")),
        manifest(VOLCANO_JOB, "v", spec=brief),
    )
    await make_overdue(cluster, "c")
    await cluster.controllers.start()

    async def three_jobs():
        names = await cluster.names(JOB)
        return len(names) == 3 and names

    names = await eventually(three_jobs)
    cluster.controllers.kill()

    # As if it had been killed just after making each job.
    due = (await cluster.get(JOB, names[0]))["metadata"]["annotations"]["volcano.sh/cronjob-scheduled-timestamp"]
    await make_overdue(cluster, "c")
    await cluster.patch(JOB_FLOW, "f", {"status": None}, subresource="status")
    await cluster.patch(VOLCANO_JOB, "v", {"status": None}, subresource="status")
    ended = {"status": {"state": {"phase": "Completed", "lastTransitionTime": format_time(time.time())}}}
    await cluster.create(job("unowned", task("w", 1), ttlSecondsAfterFinished=0))
    for name in (*names, "unowned"):
        await cluster.patch(JOB, name, ended, subresource="status")

    # While no status can be written, the TTL has to wait.
    rules = [
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]},
        {"apiGroups": [JOB.group], "resources": [JOB.plural], "verbs": ["*"]},
    ]
    role = {"apiGroup": CLUSTER_ROLE.group, "kind": CLUSTER_ROLE.kind, "name": "mute"}
    await cluster.create(
        manifest(CLUSTER_ROLE, "mute", rules=rules),
        manifest(CLUSTER_ROLE_BINDING, "mute", roleRef=role, subjects=[{"kind": "User", "name": "mute"}]),
    )
    await cluster.controllers.start(kubeconfig=cluster.control_plane.kubeconfig_for("mute"))
    await eventually(lambda: cluster.names(JOB), equals=names)
    await stays(lambda: cluster.names(JOB), equals=names, seconds=0.5)
    cluster.controllers.kill()

    await cluster.controllers.start()
    await eventually(lambda: cluster.names(JOB), equals=[])
    await eventually(lambda: cluster.names(VOLCANO_JOB), equals=[])
    assert await cluster.phase(JOB_FLOW, "f") == "Succeed"
    assert (await cluster.status(CRON_JOB, "c"))["lastScheduleTime"] == due
    await stays(lambda: cluster.names(JOB), equals=[], seconds=0.5)


async def test_flows_run_in_order_and_say_why_they_wait_or_fail(pumice):
    await pumice.add_nodes(1, cpu=64)
    doubled = {"jobSpec": {"tasks": [{"name": "w", "replicas": 2}]}}
    serving = {"taskStatusList": [{"taskName": "w", "phase": "Running"}]}
    await pumice.create(
        template("brief", QUICK | {"ttlSecondsAfterFinished": 0}),
        template("server", FOREVER),
        template("broken", {"tasks": [task("w", 1, run_time="0s", exit_code=3)]}),
        template("misplaced", QUICK | {"queue": "nowhere"}),
        flow("main", step("brief"), step("late", "brief", patch=doubled)),
        flow("probed", step("server"), step("brief", "server", probe=serving)),
        flow("failing", step("broken"), step("server", "broken", probe={"tcpSocketList": [{"port": 80}]})),
        flow("refused", step("misplaced")),
    )

    async def made_from(name):
        return (await pumice.status(JOB_TEMPLATE, name)).get("jobDependsOnList", [])

    async def completed(name):
        return (await pumice.status(JOB_FLOW, name))["completedJobs"]

    await says(pumice, JOB_FLOW, "main", "TemplateNotFound", "late")
    await eventually(lambda: jobs_of(pumice, "main"), equals=[])
    await pumice.create(template("late", QUICK | {"maxRetry": 1}))
    await eventually(lambda: pumice.phase(JOB_FLOW, "main"), equals="Succeed")
    assert await completed("main") == ["main-brief", "main-late"]
    late = await pumice.get(JOB, "main-late")
    assert (late["status"]["succeeded"], late["spec"]["maxRetry"]) == (2, 1)
    assert late["metadata"]["labels"]["volcano.sh/createdByJobFlow"] == "default.main"
    await eventually(lambda: made_from("late"), equals=["main-late"])
    await pumice.patch(JOB_FLOW, "main", {"spec": {"jobRetainPolicy": "delete"}})
    await eventually(lambda: made_from("late"), equals=[])

    await eventually(lambda: completed("probed"), equals=["probed-brief"])
    assert await pumice.phase(JOB, "probed-server") == "Running"
    await pumice.patch(JOB_FLOW, "probed", {"spec": {"flows": [step("brief"), step("late", "brief")]}})
    await eventually(lambda: pumice.phase(JOB_FLOW, "probed"), equals="Succeed")

    await says(pumice, JOB_FLOW, "failing", "StepFailed", "failing-broken")
    await has_events(pumice, "failing", "Created", "ProbeIgnored", "StepFailed")
    assert await jobs_of(pumice, "failing") == ["failing-broken"]

    await says(pumice, JOB_FLOW, "refused", "FailedCreate", "nowhere")
    await has_events(pumice, "refused", "SyncJobFlow")
    await pumice.patch(JOB_TEMPLATE, "misplaced", {"spec": {"queue": "default"}})
    await eventually(lambda: pumice.phase(JOB_FLOW, "refused"), equals="Succeed")

    for phase, count in (("succeed", 3), ("failed", 1)):
        name = f"volcano_jobflow_{phase}_phase_count"
        await eventually(lambda name=name: pumice.controllers.metric(name, jobflow_namespace="default"), equals=count)


async def test_a_volcano_job_stands_for_its_job(pumice):
    await pumice.add_nodes(1, cpu=64)
    foreign = await pumice.create(job("taken", task("w", 1)))
    spec = {"queue": "late", "tasks": [task("w", 2)]}
    await pumice.create(
        manifest(VOLCANO_JOB, "taken", spec=QUICK),
        manifest(VOLCANO_JOB, "v", labels={"team": "a"}, spec=spec),
    )

    async def running(name):
        return (await pumice.status(VOLCANO_JOB, name))["running"]

    await says(pumice, VOLCANO_JOB, "v", "QueueNotFound", "late")
    await pumice.create(queue("late"))
    await eventually(lambda: running("v"), equals=2)

    edit = {"metadata": {"annotations": {"note": "new"}}, "spec": {"tasks": [task("w", 1)]}}
    await pumice.patch(VOLCANO_JOB, "v", edit)
    await eventually(lambda: running("v"), equals=1)
    metadata = (await pumice.get(JOB, "v"))["metadata"]
    assert (metadata["labels"], metadata["annotations"]["note"]) == ({"team": "a"}, "new")

    await says(pumice, VOLCANO_JOB, "taken", "ForeignJob")
    assert (await pumice.get(JOB, "taken"))["spec"] == foreign["spec"]
    await pumice.delete(JOB, "taken")
    await eventually(lambda: pumice.phase(VOLCANO_JOB, "taken"), equals="Completed")
    await pumice.delete(JOB, "taken")
    await stays(lambda: pumice.names(JOB), equals=["v"], seconds=0.5)

    await pumice.patch(QUEUE, "late", {"status": {"state": "Closed"}}, subresource="status")

    async def webhook_knows():
        trial = yaml.safe_dump(job("trial", task("w", 1), queue="late"))
        return (await pumice.kubectl("create", "--dry-run=server", "-f", "-", input=trial)).returncode

    await eventually(webhook_knows)
    await pumice.delete(JOB, "v")
    await says(pumice, VOLCANO_JOB, "v", "FailedCreate", "late")


@pytest.mark.skipif(not UPSTREAM.exists(), reason="Volcano's examples are not at hand")
async def test_published_manifests_work_as_they_are(pumice):
    await pumice.add_nodes(2, cpu=64, memory="256Gi", gpu=8)
    examples = UPSTREAM / "volcano-examples"
    for path in (UPSTREAM / "tutorial-forms" / "walkers.yaml", examples / "cronjob.yaml", examples / "jobflow"):
        applied = await pumice.kubectl("apply", "-f", path)
        assert applied.returncode == 0, applied.stderr
    cron = yaml.safe_load((examples / "cronjob.yaml").read_text())["metadata"]["name"]
    await pumice.patch(CRON_JOB, cron, {"spec": {"startingDeadlineSeconds": None}})
    await make_overdue(pumice, cron)

    async def finish_running_steps():
        for name, pod in (await pumice.pods("test-")).items():
            if keys.SIMULATED_RUN_TIME not in pod["metadata"]["annotations"]:
                await pumice.exit_pod(name)
        return await pumice.phase(JOB_FLOW, "test")

    await eventually(finish_running_steps, equals="Succeed")
    await eventually(lambda: jobs_of(pumice, "test"), equals=[])
    await eventually(lambda: pumice.placements(cron))
    await eventually(lambda: pumice.phase(VOLCANO_JOB, "sampling"), equals="Running")
    assert len(await pumice.placements("sampling-")) == 8
