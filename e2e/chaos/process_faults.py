"""Faults that end or pause a replica. Each lasts until its service has a leader and a standby again."""

import asyncio
import signal
import time

import psutil

from e2e.chaos import checks
from e2e.chaos.network_faults import binds, data_watches, pod_creations
from e2e.chaos.replicas import LEASE_SECONDS
from e2e.chaos.waiting import until
from e2e.support.faults import Exchange, drop

_GANG_WRITES = {"scheduler": binds, "controllers": pod_creations}
_PATIENCE_SECONDS = 4


async def end_replica(service, number, stage, rng, *, leader):
    deployment = stage.deployments[service]
    async with deployment.turn:
        hit = (await deployment.roles())[0 if leader else 1].end(number)
        await deployment.roles()
    return hit


async def kill_leader_within_a_gang(service, stage, rng):
    """Of the binds or creations that the leader sends next, only the first gets through."""
    deployment, sent = stage.deployments[service], []

    async def only_the_first(exchange):
        sent.append(exchange)
        return await (Exchange.forward if len(sent) == 1 else drop)(exchange)

    async with deployment.turn:
        leader, _ = await deployment.roles()
        with leader.proxy.injecting(only_the_first, _GANG_WRITES[service]):
            await until(lambda: len(sent) > 1, _PATIENCE_SECONDS)
            hit = leader.end(signal.SIGKILL)
        await deployment.roles()
    return hit


async def hand_over_to_a_stale_standby(service, stage, rng):
    """The standby's watches go silent, and then it has to take over from a leader that has worked on meanwhile."""
    deployment = stage.deployments[service]
    async with deployment.turn:
        leader, standby = await deployment.roles()
        muted = standby.proxy.under_way(data_watches)
        for watch in muted:
            watch.muted = True

        def is_stale():
            return any(watch.withheld and not watch.over for watch in muted)

        await until(is_stale, _PATIENCE_SECONDS)
        await asyncio.sleep(rng.uniform(1, 5))
        hit = leader.end(signal.SIGTERM) and is_stale()
        await deployment.roles()
    await until(lambda: all(watch.over for watch in muted))
    return hit


async def pause_leader(service, stage, rng):
    """It wakes to a backlog of events that all call for writes."""
    deployment = stage.deployments[service]
    async with deployment.turn:
        leader, _ = await deployment.roles()
        process = leader.handle.process
        await _stop_when_idle(process)
        await asyncio.sleep(LEASE_SECONDS + rng.uniform(0.5, 3))
        woken_at = time.monotonic()
        process.send_signal(signal.SIGCONT)
        if leader.handle.process is not process:
            return False  # it was ending already
        # If it has not ended by then, the check says what it did instead.
        await until(lambda: process.exit_code is not None, LEASE_SECONDS)
        checks.require(checks.writes_after_pause(leader.name, leader.proxy.seen(), woken_at))
        await until(lambda: leader.handle.process is not process)
        await deployment.roles()
    return True


async def _stop_when_idle(process):
    """A write that has passed the leader's check has started, so a pause between that and the socket proves nothing."""
    await until(lambda: process.exit_code is not None or psutil.Process(process.pid).status() == psutil.STATUS_SLEEPING)
    process.send_signal(signal.SIGSTOP)
