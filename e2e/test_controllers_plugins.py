"""The objects that job plugins keep, through a job's life."""

import base64

import pytest

from e2e.controllers_support import command
from e2e.support import eventually, job, manifest, node, stays, task
from pumice.api.kinds import CONFIG_MAP, JOB, NETWORK_POLICY, POD, SECRET, SERVICE

COMPANIONS = ((SERVICE, "j"), (NETWORK_POLICY, "j"), (CONFIG_MAP, "j-svc"), (SECRET, "j-ssh"))


@pytest.fixture
async def c(cluster):
    await cluster.create(node("n0", cpu=32))
    await cluster.scheduler.start()
    await cluster.controllers.start()
    return cluster


def mpi_job(workers, **spec):
    return job("j", task("master", 1), task("worker", workers), plugins={"mpi": [], "hcclrank": []}, **spec)


async def runs(c, pods, retries=0):
    async def counts():
        status = await c.status(JOB, "j")
        return status["state"]["phase"], status["running"], status.get("retryCount", 0)

    await eventually(counts, equals=("Running", pods, retries))


async def companions(c):
    """Those that exist, by kind."""
    return {kind.kind: await c.get(kind, name) for kind, name in COMPANIONS if name in await c.names(kind)}


async def recorded(c):
    listed = (await c.status(JOB, "j")).get("controlledResources", {})
    return sorted(name for name in listed if name.startswith("plugin-"))


async def test_the_objects_follow_scaling_outlast_restarts_and_go_when_the_job_stops(c):
    policies = [{"exitCode": 1, "action": "RestartPod"}, {"exitCode": 2, "action": "RestartJob"}]
    await c.create(mpi_job(1, policies=policies))
    await runs(c, 2)
    assert await recorded(c) == ["plugin-mpi", "plugin-ssh", "plugin-svc"]
    first = await companions(c)
    assert [each["metadata"]["ownerReferences"][0]["name"] for each in first.values()] == ["j"] * 4

    await c.patch(JOB, "j", {"spec": mpi_job(2)["spec"]})
    await runs(c, 3)
    scaled = await companions(c)
    assert scaled["ConfigMap"]["data"]["worker.host"] == "j-worker-0.j\nj-worker-1.j"
    assert b"Host j-worker-1\n" in base64.b64decode(scaled["Secret"]["data"]["config"])
    assert scaled["Secret"]["data"]["id_rsa"] == first["Secret"]["data"]["id_rsa"]

    c.controllers.kill()
    await c.controllers.start()
    for code in (1, 2):
        await c.exit_pod("j-worker-0", code)
        await runs(c, 3, retries=code)
    assert await companions(c) == scaled

    await c.stop_kubelets()
    await c.create(command(JOB, "j", "AbortJob"))
    await eventually(lambda: c.phase(JOB, "j"), equals="Aborting")
    assert await companions(c) == scaled, "pods that are stopping still need them"
    await c.start_kubelets()
    await eventually(lambda: c.phase(JOB, "j"), equals="Aborted")
    assert (await companions(c), await recorded(c)) == ({}, [])

    await c.create(command(JOB, "j", "ResumeJob"))
    await runs(c, 3, retries=2)
    await c.delete(CONFIG_MAP, "j-svc")

    async def back_for_a_replacement():
        if (await c.status(JOB, "j"))["running"] == 3 and "j-worker-1" in await c.pods():
            await c.delete(POD, "j-worker-1", grace_seconds=0)
        return await c.get(CONFIG_MAP, "j-svc")

    await eventually(back_for_a_replacement)
    assert base64.b64decode(first["Secret"]["data"]["id_rsa"]).decode()[40:80] not in c.controllers.log()


async def test_a_strangers_objects_are_never_changed_and_a_predecessors_are_replaced(c):
    service = await c.create(manifest(SERVICE, "j", spec={"clusterIP": "None", "selector": {"my": "own"}}))
    secret = await c.create(manifest(SECRET, "j-ssh", stringData={"password": "mine"}))
    await c.create(mpi_job(1))

    async def state():
        return (await c.status(JOB, "j"))["state"]

    wanted = "Secret j-ssh exists and is not this job's; delete it, or rename the job"
    await eventually(state)
    assert [(await state())[field] for field in ("reason", "message")] == ["PluginError", wanted]
    assert (await c.get(SECRET, "j-ssh"), await c.pods()) == (secret, {})
    await c.delete(SECRET, "j-ssh")
    await runs(c, 2)

    # A finalizer keeps the collector from finishing first, so the new job meets what the old one left.
    await c.patch(CONFIG_MAP, "j-svc", {"metadata": {"finalizers": ["example.com/hold"]}})
    await c.delete(JOB, "j")
    uid = (await c.create(mpi_job(2)))["metadata"]["uid"]
    assert (await eventually(state))["reason"] == "PluginError"
    await c.patch(CONFIG_MAP, "j-svc", {"metadata": {"finalizers": None}})
    await runs(c, 3)

    async def owners():
        return [each["metadata"].get("ownerReferences", [{}])[0].get("uid") for each in (await companions(c)).values()]

    await stays(owners, equals=[None, uid, uid, uid], seconds=0.5)
    for name in await c.pods():
        await c.exit_pod(name)
    await eventually(lambda: c.phase(JOB, "j"), equals="Completed")
    assert await companions(c) == {"Service": service}
