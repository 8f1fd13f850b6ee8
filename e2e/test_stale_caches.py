"""The controllers behind watches that lag, and requests whose replies are lost."""

import asyncio

import pytest

from e2e.controllers_support import command
from e2e.support import eventually, faults, job, manifest, node, queue, stays, task
from e2e.support.faults import FaultProxy
from pumice.api.kinds import COMMAND, JOB, JOB_FLOW, JOB_TEMPLATE, POD, POD_GROUP
from pumice.runtime.expectations import EXPIRY_SECONDS


@pytest.fixture
async def proxy(cluster):
    await cluster.create(node("n0"), queue("default"))
    async with FaultProxy(cluster.control_plane) as proxy:
        await cluster.controllers.start(kubeconfig=proxy.kubeconfig)
        yield proxy


def of(kind, matches):
    return lambda request: f"/{kind.plural}" in request.path and matches(request)


def method(name):
    return lambda request: request.method == name


def go_blind(proxy, kind):
    """Until the block ends, no watch of the kind passes anything on."""
    for watch in proxy.under_way(of(kind, faults.watches)):
        watch.muted = True
    return proxy.injecting(faults.silence, of(kind, faults.watches))


def expire(proxy, kind):
    proxy.inject(faults.error_event(410, "Expired"), of(kind, faults.watches), times=1)
    proxy.cut(of(kind, faults.watches))


async def admit(c):
    (name,) = await eventually(lambda: c.names(POD_GROUP))
    await c.patch(POD_GROUP, name, {"status": {"phase": "Inqueue"}})


async def test_a_group_or_pod_whose_whole_life_a_relist_skips_is_replaced_at_once(cluster, proxy):
    async def create_unseen(kind, trigger):
        with go_blind(proxy, kind):
            await trigger
            (name,) = await eventually(lambda: cluster.names(kind))
            await cluster.delete(kind, name)
        expire(proxy, kind)
        await eventually(lambda: cluster.names(kind), equals=[name], seconds=EXPIRY_SECONDS / 2)

    await create_unseen(POD_GROUP, cluster.create(job("j", task("w", 1))))
    await create_unseen(POD, admit(cluster))


async def test_a_restart_covers_a_pod_whose_creation_lost_its_reply(cluster, proxy):
    proxy.inject(faults.lose_answer, of(POD, method("POST")), times=1)
    with go_blind(proxy, POD):
        await cluster.create(job("j", task("w", 1)))
        await admit(cluster)
        await eventually(lambda: len(proxy.seen(of(POD, method("POST")))) > 1)
        await cluster.create(command(JOB, "j", "RestartJob"))
        await eventually(lambda: cluster.names(COMMAND), equals=[])
        await cluster.bind("j-w-0", "n0")
        await cluster.exit_pod("j-w-0", 1)
        await eventually(lambda: cluster.phase(POD, "j-w-0"), equals="Failed")
    expire(proxy, POD)

    async def second_attempt():
        await admit(cluster)
        return await cluster.phase(POD, "j-w-0")

    await eventually(second_attempt, "the first attempt's failure is not the second's", equals="Pending", seconds=30)


async def test_a_pod_that_finished_before_its_reply_was_lost_is_not_asked_for_again(cluster, proxy):
    finished = asyncio.Event()

    async def lose_answer_late(exchange):
        async with await exchange.send_upstream():
            await finished.wait()
        return exchange.hang_up()

    proxy.inject(lose_answer_late, of(POD, method("POST")), times=1)
    await cluster.create(job("j", task("w", 1)))
    await admit(cluster)
    await eventually(lambda: cluster.names(POD), equals=["j-w-0"])
    await cluster.bind("j-w-0", "n0")
    await cluster.exit_pod("j-w-0", 0)
    await eventually(lambda: cluster.phase(JOB, "j"), equals="Completed")
    finished.set()
    await stays(lambda: len(proxy.seen(of(POD, method("POST")))), equals=1, seconds=0.5)


async def test_a_command_is_not_carried_out_again_after_a_start_without_its_cache(cluster, proxy):
    async def retries():
        return (await cluster.status(JOB, "j")).get("retryCount")

    await cluster.create(job("j", task("w", 1), maxRetry=9))
    with proxy.injecting(faults.drop, of(COMMAND, method("DELETE"))):
        await cluster.create(command(JOB, "j", "RestartJob"))
        await eventually(retries, equals=1)
        cluster.controllers.kill()
    with proxy.injecting(faults.answer(403, "no"), of(COMMAND, faults.anything)):
        await cluster.controllers.start(kubeconfig=proxy.kubeconfig)

        async def has_a_pod():
            await admit(cluster)
            return (await cluster.status(JOB, "j")).get("pending")

        await eventually(has_a_pod)
    await eventually(lambda: cluster.names(COMMAND), equals=[])
    await stays(retries, equals=1, seconds=0.2)


async def test_a_finished_step_outlives_its_ttl_while_its_flow_cannot_be_read(cluster, proxy):
    async def flows_state():
        return (await cluster.controllers.readyz())[1]["caches"][JOB_FLOW.resource]["state"]

    step = manifest(JOB_TEMPLATE, "step", spec={"tasks": [task("w", 1, run_time="0s")], "ttlSecondsAfterFinished": 0})
    await cluster.create(step, manifest(JOB_FLOW, "f", spec={"flows": [{"name": "step"}]}))
    await admit(cluster)
    await eventually(lambda: cluster.names(POD))
    cluster.controllers.kill()
    with proxy.injecting(faults.drop, of(JOB_FLOW, faults.anything)):
        await cluster.controllers.start(kubeconfig=proxy.kubeconfig)
        await cluster.bind("f-step-w-0", "n0")
        await eventually(lambda: cluster.phase(JOB, "f-step"), equals="Completed")
        await eventually(flows_state, equals="unreachable")
        await stays(lambda: cluster.phase(JOB, "f-step"), equals="Completed")
    await eventually(lambda: cluster.phase(JOB_FLOW, "f"), equals="Succeed")


async def test_a_policy_acts_once_although_the_reply_to_the_status_is_lost(cluster, proxy):
    async def counts():
        status = await cluster.status(JOB, "j")
        return status.get("pending"), status.get("retryCount")

    policies = [{"event": "PodEvicted", "action": "RestartPod"}]
    await cluster.create(job("j", task("w", 1), policies=policies, maxRetry=9))
    await admit(cluster)
    await eventually(counts, equals=(1, None))
    with proxy.injecting(faults.lose_answer, of(JOB, method("PATCH"))):
        await cluster.delete(POD, "j-w-0")
        await eventually(counts, equals=(1, 1), seconds=30)
