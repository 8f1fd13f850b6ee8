"""Admission with the real job controller, a real ResourceQuota, and a scheduler that is restarted."""

from e2e.support import eventually, job, manifest, node, pod_group, queue, stays, task
from pumice.api import keys
from pumice.api.kinds import JOB, POD, POD_GROUP, QUEUE, RESOURCE_QUOTA
from pumice_scheduler.engine.group_info import LAPSE_NOTE

CONFIGURATION = """
actions: enqueue, allocate, backfill
tiers:
- plugins: [{name: priority}, {name: gang}]
- plugins: [{name: resourcequota}, {name: overcommit}, {name: predicates}, {name: proportion}]
configurations: [{name: enqueue, arguments: {holdTimeout: %s}}]
"""


async def test_holds_quotas_and_queue_rules_from_zero_nodes_and_across_a_restart(cluster, tmp_path):
    async def says(name, text):
        async def check():
            groups = [each for each in await cluster.list(POD_GROUP) if each["metadata"]["name"].startswith(name)]
            assert text in " ".join(
                each.get("message", "") for group in groups for each in group["status"]["conditions"]
            )
            return True

        await eventually(check, f"{name} says {text!r}")

    async def reasons():
        """The job that an autoscaler would buy a node for, and the one that it would not."""
        statuses = {name: await cluster.status(POD, f"{name}-w-0") for name in ("first", "second")}
        by_reason = {status["conditions"][0]["reason"]: name for name, status in statuses.items()}
        return by_reason["Unschedulable"], by_reason["WaitingForQueue"]

    async def placed():
        return set(await cluster.placements())

    conf = tmp_path / "volcano-scheduler.conf"
    conf.write_text(CONFIGURATION % "2s")
    await cluster.create(
        queue("q", capability={"cpu": "2"}), manifest(RESOURCE_QUOTA, "t", spec={"hard": {"cpu": "6"}})
    )
    await eventually(lambda: cluster.status(RESOURCE_QUOTA, "t"))
    await cluster.create(*(job(name, task("w", 1, cpu=2), queue="q") for name in ("first", "second")))
    await cluster.controllers.start()
    await cluster.scheduler.start(f"--scheduler-conf={conf}")
    ahead, behind = await eventually(reasons)
    await cluster.create(node("n0"))
    await eventually(placed, equals={f"{ahead}-w-0"})
    await cluster.create(job("large", task("w", 3), queue="default"))
    await says("large", "resource quota insufficient, requested: cpu=3, used: cpu=4, limited: cpu=6")
    for name in ("large", behind, ahead):
        await cluster.delete(JOB, name)
    await eventually(lambda: cluster.names(POD), equals=[])

    await cluster.create(pod_group("idle", 1, "q", minResources={"cpu": "2"}))
    await says("idle", LAPSE_NOTE)
    cluster.scheduler.kill()
    conf.write_text(CONFIGURATION % "1h")
    rules = {"metadata": {"annotations": {keys.MAX_RUNNING_JOBS: "1"}}, "spec": {"dequeueStrategy": "fifo"}}
    await cluster.patch(QUEUE, "q", rules)
    await cluster.scheduler.start(f"--scheduler-conf={conf}")
    await cluster.create(job("a", task("w", 1), queue="q"))
    await eventually(placed, equals={"a-w-0"})
    await cluster.create(job("b", task("w", 1), queue="q"))
    await says("b-", "runs at most 1 jobs")
    await cluster.create(job("c", task("w", 1), queue="q"))
    await says("c-", "waits behind default/b-")
    await stays(placed, equals={"a-w-0"}, seconds=0.5)
    await cluster.exit_pod("a-w-0")
    await eventually(placed, equals={"a-w-0", "b-w-0"})
