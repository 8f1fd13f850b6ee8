"""What TorchX's main branch does and 0.7.0 does not: a dry run first, and cancelling by writing the job's phase."""

from e2e.support import eventually, job, stays, task
from pumice.api.kinds import CONFIG_MAP, JOB, POD_GROUP, SERVICE
from pumice.kube.errors import Conflict


def elastic_job(tenant, retries):
    """Three replicas with `min_replicas=2`: each is a task, and those beyond the minimum have minAvailable 0."""
    restarts = [{"event": event, "action": "RestartJob"} for event in ("PodEvicted", "PodFailed")]
    retrying = {"maxRetry": retries, "policies": restarts} if retries else {}
    tasks = [task(f"trainer-{n}", 1, {"minAvailable": int(n < 2), **retrying}, memory="0M") for n in range(3)]
    plugins = {"svc": ["--publish-not-ready-addresses"], "env": []}
    return job("app", *tasks, namespace=tenant.namespace, queue=tenant.queue, maxRetry=retries, plugins=plugins)


async def cancel(tenant):
    while True:
        stored = await tenant.get(JOB, "app")
        stored["status"]["state"]["phase"] = "Aborted"
        try:
            return await tenant.cluster.client.replace(JOB, stored, subresource="status")
        except Conflict:
            continue


async def status(tenant):
    return (await tenant.cluster.client.request("GET", JOB.path(tenant.namespace, "app", "status")))["status"]


async def outcome(tenant):
    now = await status(tenant)
    return now["state"]["phase"], now.get("retryCount", 0)


async def replay_a_running_job_is_cancelled_through_its_status(tenant):
    checked = await tenant.cluster.client.create(JOB, elastic_job(tenant, retries=0), query={"dryRun": "All"})
    assert (checked["spec"]["minAvailable"], checked["spec"]["maxRetry"]) == (2, 3)
    assert [await tenant.names(kind) for kind in (JOB, POD_GROUP, SERVICE, CONFIG_MAP)] == [[]] * 4

    await tenant.create(elastic_job(tenant, retries=2))
    await tenant.pods_are(Running=3)
    await tenant.finish("app-trainer-2")

    async def replicas():
        return {name: counts["phase"] for name, counts in (await status(tenant))["taskStatusCount"].items()}

    # TorchX takes the first key of each map for the replica's state, so there must be no other.
    want = {"trainer-0": {"Running": 1}, "trainer-1": {"Running": 1}, "trainer-2": {"Succeeded": 1}}
    await eventually(replicas, equals=want)

    await cancel(tenant)
    await tenant.pods_are(Succeeded=1)
    await eventually(lambda: tenant.names(POD_GROUP), equals=[])
    await eventually(replicas, equals={"trainer-2": {"Succeeded": 1}})
    await stays(lambda: outcome(tenant), "no policy restarts it", equals=("Aborted", 0))


async def replay_a_waiting_job_is_cancelled_and_never_starts(tenant):
    async with tenant.full_queue():
        await tenant.create(elastic_job(tenant, retries=0))
        await eventually(lambda: outcome(tenant), equals=("Pending", 0))
        await cancel(tenant)
    await tenant.queue_holds(0)
    await eventually(lambda: tenant.names(POD_GROUP), equals=[])
    await tenant.pods_are()
    await stays(lambda: outcome(tenant), equals=("Aborted", 0))
