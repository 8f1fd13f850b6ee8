"""Leaders and standbys under a real Prometheus, while objects come and go."""

import asyncio

from e2e.support import eventually, job, manifest, pod, pod_group, queue, task
from e2e.support.monitoring import ALERTS_FILE, dashboard_queries
from e2e.support.prometheus import metric_complaints, prometheus
from pumice.api.kinds import JOB, JOB_FLOW, JOB_TEMPLATE, NAMESPACE, POD, POD_GROUP, QUEUE

ELECTION = "--leader-elect", "--leader-elect-lease-duration=600s", "--leader-elect-renew-deadline=599s"
# Each of these has a series for every outcome that has occurred, of a fixed few.
BY_OUTCOME = ("pumice_api_", "pumice_admission_", "pumice_events_dropped_")
# A bill outlives its queue, or the seconds since the last scrape would be lost. The meter bounds the number of these.
BILLED = "pumice_resource_seconds_total"


async def series_of(*replicas):
    pages = {replica.process.name: await replica.metrics() for replica in replicas}
    return {
        (name, line.rpartition(" ")[0])
        for name, page in pages.items()
        for line in page.splitlines()
        if not line.startswith(("#", BILLED, *BY_OUTCOME))
    }


async def start_replicas(cluster):
    standbys = cluster.replica("scheduler", "b"), cluster.replica("controllers", "b")
    leaders = cluster.scheduler, cluster.controllers
    await asyncio.gather(cluster.admission.start(), *(leader.start(*ELECTION) for leader in leaders))
    for leader in leaders:
        await eventually(lambda leader=leader: leader.metric("pumice_leader"), equals=1)
    await asyncio.gather(*(standby.start(*ELECTION) for standby in standbys))
    return *leaders, cluster.admission, *standbys


async def submit(cluster):
    """A job of each fate, a flow, and two PodGroups that share a name."""
    brief = {"tasks": [task("w", 1, run_time="0s")], "queue": "a"}
    await cluster.create(manifest(NAMESPACE, "second"), queue("a"), queue("b"))
    for name in "ab":
        await eventually(lambda name=name: cluster.phase(QUEUE, name), equals="Open")
    await cluster.create(
        job("runs", task("w", 2, gpu=1), queue="a"),
        job("fails", task("w", 1, run_time="0s", exit_code=1), queue="a"),
        manifest(JOB_TEMPLATE, "step", spec=brief),
        manifest(JOB_FLOW, "flow", spec={"flows": [{"name": "step"}], "jobRetainPolicy": "retain"}),
    )
    for namespace, size in (("default", 1), ("second", 2)):
        pods = (pod(f"twin-{index}", "twin", namespace=namespace, nodeSelector={"no": "such"}) for index in range(size))
        await cluster.create(pod_group("twin", size, "a", namespace=namespace), *pods)


async def test_series_are_served_once_and_go_with_their_objects(cluster):
    replicas = scheduler, _, _, *standbys = await start_replicas(cluster)
    await cluster.add_nodes(1, gpu=8)
    await eventually(lambda: cluster.phase(QUEUE, "default"), equals="Open")
    await cluster.create(job("stays", task("w", 1)))
    await eventually(lambda: scheduler.metric("pumice_job_wait_seconds_count", queue_name="default"), equals=1)
    await eventually(lambda: scheduler.metric("volcano_queue_allocated_milli_cpu", queue_name="default"), equals=1000)
    baseline = await series_of(*replicas)

    targets = [replica.service.health_address for replica in replicas]
    async with prometheus(targets, rule_files=[ALERTS_FILE]) as server:

        async def shows(expression, by, wanted):
            await eventually(lambda: server.values(expression, by), expression, equals=wanted)

        await submit(cluster)
        await shows("pumice_job_wait_seconds_count > 0", "queue_name", {"default": 1, "a": 3})
        await shows("pumice_waiting_jobs", "reason", {"Unschedulable": 2})
        await shows("volcano_unschedule_task_count > 0", "job_id", {"twin": 3})
        await shows("volcano_unschedule_job_count", "instance", {targets[0]: 2})
        await shows('volcano_task_scheduling_latency_milliseconds_count{stage="Watched"}', "stage", {"Watched": 8})
        await shows("volcano_queue_pod_group_running_count > 0", "queue_name", {"default": 1, "a": 1})
        await shows("volcano_job_failed_phase_count", "job_name", {"default/fails": 1})
        await shows("volcano_job_completed_phase_count", "job_name", {"default/flow-step": 1})
        await shows("volcano_jobflow_succeed_phase_count", "jobflow_namespace", {"default": 1})
        assert not [line for _, line in await series_of(*standbys) if line.startswith("volcano_")]
        for title, query, _ in dashboard_queries():
            if title != "Caches out of sync":
                await eventually(lambda query=query: server.query(query), title)
        await eventually(server.alerts, equals=[])

        await cluster.patch(POD_GROUP, "twin", {"spec": {"queue": "nowhere"}}, "second")
        await shows("pumice_waiting_jobs", "queue_name", {"a": 1, "nowhere": 1})
        for replica in replicas:
            assert await metric_complaints(await replica.metrics()) == []

    retries = await scheduler.metric("volcano_job_retry_counts", job_id="twin")
    await cluster.delete(POD_GROUP, "twin", "second")
    await eventually(lambda: scheduler.metric("volcano_unschedule_task_count", job_id="twin"), equals=1)
    assert await scheduler.metric("volcano_job_retry_counts", job_id="twin") >= retries

    await cluster.patch(POD_GROUP, "twin", {"spec": {"queue": "b"}})
    await eventually(lambda: scheduler.metric("pumice_waiting_jobs", queue_name="b"), equals=1)
    for kind, name in ((JOB_FLOW, "flow"), (JOB, "runs"), (JOB, "fails"), (POD_GROUP, "twin"), (POD, "twin-0")):
        await cluster.delete(kind, name)
    for name in "ab":
        await cluster.delete(QUEUE, name)

    async def difference():
        return await series_of(*replicas) ^ baseline

    await eventually(difference, equals=set())
    assert await scheduler.metric(BILLED, queue_name="a", resource="nvidia.com/gpu") > 0

    await scheduler.stop()
    await eventually(lambda: standbys[0].metric("volcano_job_share"), equals=1 / 8)
    await eventually(lambda: standbys[0].metric("pumice_job_wait_seconds_count"), equals=0)
