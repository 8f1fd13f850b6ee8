"""Two replicas of a service, one of which stops, dies, hangs or falls behind."""

import asyncio
import signal

import pytest

from e2e.support import eventually, faults, job, pod, stays, task
from e2e.support.faults import FaultProxy, watches, writes
from pumice.api.kinds import JOB, LEASE, NODE, POD, POD_GROUP


def election(seconds):
    return [
        "--leader-elect",
        f"--leader-elect-lease-duration={seconds}s",
        f"--leader-elect-renew-deadline={seconds - 1}s",
        "--leader-elect-retry-period=200ms",
    ]


async def leader_and_standby(cluster, service, seconds, leader_kubeconfig=None, standby_kubeconfig=None):
    leader, standby = cluster.replica(service, "a"), cluster.replica(service, "b")
    await leader.start(*election(seconds), kubeconfig=leader_kubeconfig)
    await eventually(lambda: leader.metric("pumice_leader"), equals=1)
    await standby.start(*election(seconds), kubeconfig=standby_kubeconfig)
    return leader, standby


async def gets_a_group(cluster, name):
    uid = (await cluster.create(pod(name)))["metadata"]["uid"]
    await eventually(lambda: cluster.get(POD_GROUP, f"podgroup-{uid}"))


async def test_a_standby_is_ready_and_warm_and_takes_over_at_once_after_a_clean_stop(cluster):
    leader, standby = await leader_and_standby(cluster, "controllers", seconds=600)
    await gets_a_group(cluster, "before")
    await eventually(lambda: standby.metric("pumice_cache_objects", resource="pods"), equals=1)
    code, report = await standby.readyz()
    holder = (await cluster.get(LEASE, "vc-controller-manager", "volcano-system"))["spec"]["holderIdentity"]
    assert (code, report["controllers"]["pg-controller"]["state"]) == (200, "standby")
    assert report["leadership"]["leader"] == holder
    assert f'event="caches synced" leader={holder}' in standby.log()
    assert "starting job controller" in leader.log()
    assert "starting job controller" not in standby.log()

    assert await leader.stop() == 0
    await gets_a_group(cluster, "after")


async def test_a_standby_takes_over_after_a_kill(cluster):
    leader, standby = await leader_and_standby(cluster, "controllers", seconds=6)
    leader.kill()
    await gets_a_group(cluster, "after")
    assert await standby.metric("pumice_leader") == 1


async def test_a_paused_leader_starts_no_write_when_it_wakes(cluster):
    async with FaultProxy(cluster.control_plane) as proxy:
        leader, standby = await leader_and_standby(cluster, "controllers", 6, leader_kubeconfig=proxy.kubeconfig)
        leader.process.send_signal(signal.SIGSTOP)
        await eventually(lambda: standby.metric("pumice_leader"), equals=1)
        standby.kill()
        await cluster.create(pod("tempting"))
        leader.process.send_signal(signal.SIGCONT)
        await eventually(lambda: leader.process.exit_code, equals=1)
        assert [request for request in proxy.seen(writes) if "/leases" not in request.path] == []
    assert "does not hold the lease" in leader.log()


@pytest.mark.parametrize("service", ["scheduler", "controllers"])
async def test_a_standby_that_missed_the_leaders_last_pods_catches_up_before_it_acts(cluster, service):
    """Else the scheduler would fill their node again, and the controllers would take them for evicted."""
    await cluster.add_nodes(1, cpu=2)
    await cluster.add_nodes(1, "spare", taints=[{"key": "spare", "effect": "NoSchedule"}])  # so that both are admitted
    other = cluster.controllers if service == "scheduler" else cluster.scheduler
    async with FaultProxy(cluster.control_plane) as proxy:

        def pod_watches(request):
            return watches(request) and request.path == POD.path()

        (leader, standby), _ = await asyncio.gather(
            leader_and_standby(cluster, service, 600, standby_kubeconfig=proxy.kubeconfig), other.start()
        )
        await cluster.create(job("late", task("w", 2, cpu=1, nodeSelector={"open": "yes"})))
        await eventually(lambda: standby.metric("pumice_cache_objects", resource="pods"), equals=2)

        proxy.inject(faults.silence, pod_watches, times=1)
        proxy.cut(pod_watches)
        await cluster.create(job("first", task("w", 2, cpu=1), policies=[{"event": "*", "action": "AbortJob"}]))
        await eventually(lambda: cluster.phase(JOB, "first"), equals="Running")
        await cluster.patch(NODE, "n0", {"metadata": {"labels": {"open": "yes"}}})

        await leader.stop()
        await eventually(lambda: "starting queue" in standby.log())
        await stays(lambda: cluster.placements(), equals={"first-w-0": "n0", "first-w-1": "n0"})
        assert await cluster.phase(JOB, "first") == "Running"
