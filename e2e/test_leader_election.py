"""Leader election on a real Lease: the elector alone, then two replicas of a service."""

import asyncio
import signal
import time

import pytest

from e2e.support import eventually, faults, manifest, pod, stays
from e2e.support.faults import FaultProxy, writes
from pumice.api.kinds import CONFIG_MAP, LEASE, POD_GROUP
from pumice.api.objects import Key
from pumice.kube.client import Client
from pumice.kube.config import load_cluster
from pumice.kube.errors import NotLeader
from pumice.kube.lease import LeaderElector, LeaseSettings
from pumice.runtime.manager import Manager
from pumice_sandbox.tasks import in_background

KEY = Key("default", "lock")
BRIEF = LeaseSettings(KEY, duration=4, renew_deadline=3, retry_period=0.1)


def election(seconds):
    return [
        "--controllers=pg-controller",
        "--leader-elect",
        "--leader-elect-resource-namespace=default",
        "--leader-elect-resource-name=lock",
        f"--leader-elect-lease-duration={seconds}s",
        f"--leader-elect-renew-deadline={seconds - 1}s",
        "--leader-elect-retry-period=200ms",
    ]


async def leader_and_standby(cluster, seconds, leader_kubeconfig=None):
    leader, standby = cluster.replica("controllers", "a"), cluster.replica("controllers", "b")
    await leader.start(*election(seconds), kubeconfig=leader_kubeconfig)
    await eventually(lambda: leader.metric("pumice_leader"), equals=1)
    await standby.start(*election(seconds))
    return leader, standby


async def gets_a_group(cluster, name):
    uid = (await cluster.create(pod(name)))["metadata"]["uid"]
    await eventually(lambda: cluster.get(POD_GROUP, f"podgroup-{uid}"))


@pytest.mark.parametrize("renewed", ["2001-01-01T00:00:00.000000Z", "2101-01-01T00:00:00.000000Z"])
async def test_expiry_goes_by_the_records_duration_and_not_by_the_holders_clock(cluster, renewed):
    record = {"holderIdentity": "volcano", "leaseDurationSeconds": 1, "renewTime": renewed, "leaseTransitions": 4}
    await cluster.create(manifest(LEASE, "lock", spec=record))
    elector, started = LeaderElector(cluster.client, LeaseSettings(KEY, 600, 300, 0.1)), time.monotonic()
    await asyncio.wait_for(elector.acquire(), 60)
    assert time.monotonic() - started >= 1
    taken = (await cluster.get(LEASE, "lock"))["spec"]
    assert (taken["holderIdentity"], taken["leaseTransitions"]) == (elector.identity, 5)


async def test_of_many_candidates_one_leads_even_if_the_lease_is_deleted(cluster):
    electors = [LeaderElector(cluster.client, LeaseSettings(KEY, 600, 300, 0.1)) for _ in range(4)]
    async with in_background(*(elector.acquire() for elector in electors)):
        await eventually(lambda: all(elector.leader for elector in electors))
        await cluster.delete(LEASE, "lock")
        await stays(lambda: sum(elector.is_leader for elector in electors), equals=1, seconds=0.5)


async def test_a_leader_that_cannot_renew_stops_and_its_writes_are_withheld(cluster):
    plane = cluster.control_plane
    async with FaultProxy(plane) as proxy, Client(load_cluster(proxy.kubeconfig)) as proxied, plane.client() as client:
        elector = LeaderElector(proxied, BRIEF)
        running = asyncio.create_task(Manager(client, "tester", elector).run(asyncio.Event()))
        await eventually(lambda: elector.is_leader)
        await client.create(CONFIG_MAP, manifest(CONFIG_MAP, "early"))
        proxy.inject(faults.silence)
        with pytest.raises(NotLeader):
            await asyncio.wait_for(running, 60)
        with pytest.raises(NotLeader):
            await client.create(CONFIG_MAP, manifest(CONFIG_MAP, "late"))
    assert await cluster.names(CONFIG_MAP) == ["early"]


async def test_a_standby_is_ready_and_warm_and_takes_over_at_once_after_a_clean_stop(cluster):
    leader, standby = await leader_and_standby(cluster, seconds=600)
    await gets_a_group(cluster, "before")
    await eventually(lambda: standby.metric("pumice_cache_objects", resource="pods"), equals=1)
    code, report = await standby.readyz()
    holder = (await cluster.get(LEASE, "lock"))["spec"]["holderIdentity"]
    assert (code, report["controllers"]["pg-controller"]["state"]) == (200, "standby")
    assert report["leadership"]["leader"] == holder
    assert f'event="caches synced" leader={holder}' in standby.log()
    assert not await standby.metric("pumice_reconciles_total")

    assert await leader.stop() == 0
    await gets_a_group(cluster, "after")


async def test_a_standby_takes_over_after_a_kill(cluster):
    leader, standby = await leader_and_standby(cluster, seconds=5)
    leader.kill()
    await gets_a_group(cluster, "after")
    assert await standby.metric("pumice_leader") == 1


async def test_a_paused_leader_starts_no_write_when_it_wakes(cluster):
    async with FaultProxy(cluster.control_plane) as proxy:
        leader, standby = await leader_and_standby(cluster, seconds=5, leader_kubeconfig=proxy.kubeconfig)
        leader.process.send_signal(signal.SIGSTOP)
        await eventually(lambda: standby.metric("pumice_leader"), equals=1)
        standby.kill()
        await cluster.create(pod("tempting"))
        leader.process.send_signal(signal.SIGCONT)
        await eventually(lambda: leader.process.exit_code, equals=1)
        assert [request for request in proxy.seen(writes) if "/leases" not in request.path] == []
    assert "does not hold the lease" in leader.log()
