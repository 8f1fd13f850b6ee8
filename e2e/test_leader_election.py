"""Leader election on a real Lease."""

import asyncio
import time

import pytest

from e2e.support import eventually, faults, manifest, stays
from e2e.support.faults import FaultProxy
from pumice.api.kinds import CONFIG_MAP, LEASE
from pumice.api.objects import Key
from pumice.kube.client import Client
from pumice.kube.config import load_cluster
from pumice.kube.errors import NotLeader
from pumice.kube.lease import LeaderElector, LeaseSettings
from pumice.runtime.manager import Manager
from pumice_sandbox.tasks import in_background

KEY = Key("default", "lock")
BRIEF = LeaseSettings(KEY, duration=4, renew_deadline=3, retry_period=0.1)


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


async def test_a_release_is_noticed_without_polling(cluster):
    settings = LeaseSettings(KEY, 6000, 3000, 1000)
    first, second = LeaderElector(cluster.client, settings), LeaderElector(cluster.client, settings)
    await first.acquire()
    async with in_background(second.acquire()):
        await stays(lambda: second.is_leader, equals=False, seconds=0.5)
        await first.release()
        await eventually(lambda: second.is_leader)


async def test_a_release_outlasts_a_renewal_that_lands_late(cluster):
    async def after_a_renewal(exchange):
        await cluster.patch(LEASE, "lock", {"spec": {"renewTime": "2101-01-01T00:00:00.000000Z"}})
        return await exchange.forward()

    async with FaultProxy(cluster.control_plane) as proxy, Client(load_cluster(proxy.kubeconfig)) as proxied:
        elector = LeaderElector(proxied, LeaseSettings(KEY, 6000, 3000, 1000))
        await elector.acquire()
        proxy.inject(after_a_renewal, faults.writes, times=1)
        await elector.release()
    assert (await cluster.get(LEASE, "lock"))["spec"]["holderIdentity"] == ""


async def test_an_expiry_is_noticed_without_polling(cluster):
    await cluster.create(manifest(LEASE, "lock", spec={"holderIdentity": "dead", "leaseDurationSeconds": 1}))
    elector = LeaderElector(cluster.client, LeaseSettings(KEY, 6000, 3000, 1000))
    await asyncio.wait_for(elector.acquire(), 60)
    assert elector.is_leader


async def test_those_who_start_together_all_know_the_leader(cluster):
    electors = [LeaderElector(cluster.client, LeaseSettings(KEY, 6000, 3000, 1000)) for _ in range(4)]

    async def leader_as_seen_by(elector):
        await elector.outcome_known.wait()
        return elector.leader

    async with in_background(*(elector.acquire() for elector in electors)):
        seen = await asyncio.wait_for(asyncio.gather(*map(leader_as_seen_by, electors)), 60)
    assert set(seen) == {elector.identity for elector in electors if elector.is_leader}
