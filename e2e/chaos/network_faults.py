"""Faults between a replica and the API server. Each returns how often it really hit."""

import asyncio
from contextlib import ExitStack

from e2e.chaos.waiting import until
from e2e.support import faults

# What a fault is aimed at may be slow to come while other faults are in force.
_PATIENCE_SECONDS = 15
_BUSY_KINDS = ("/pods", "/jobs", "/podgroups")


def binds(request):
    return request.path.endswith("/binding")


def pod_creations(request):
    return request.method == "POST" and request.path.endswith("/pods")


def data_watches(request):
    return faults.watches(request) and "/leases" not in request.path


async def spoil_requests(fault, matches, stage, rng):
    """For some seconds, a share of the matching requests of every replica meets the fault."""
    share, spoilt = rng.uniform(0.2, 0.8), []

    async def counted(exchange):
        spoilt.append(exchange.request)
        return await fault(exchange)

    with ExitStack() as rules:
        for replica in stage.replicas:
            rules.enter_context(replica.proxy.injecting(counted, lambda r: matches(r) and rng.random() < share))
        await until(lambda: spoilt, _PATIENCE_SECONDS)
        await asyncio.sleep(rng.uniform(1, 5))
    return len(spoilt)


async def cut_watches(stage, rng):
    watches = [watch for _, watch in await _some_watches(stage, rng)]
    for watch in watches:
        watch.hang_up()
    return len(watches)


async def silence_watches(stage, rng):
    """It lasts until the replicas notice by themselves. It hits only where they miss an event."""
    # A standby also polls the Lease, and so bears a silent watch of it for as long as a lease lasts.
    watches = [watch for _, watch in await _some_watches(stage, rng, share=0.25) if data_watches(watch.request)]
    for watch in watches:
        watch.muted = True
    await until(lambda: all(watch.over for watch in watches))
    return sum(watch.withheld > 0 for watch in watches)


async def expire_watches(stage, rng):
    """Events are withheld first, so the list that follows skips them for good: perhaps a pod's whole life."""
    watches, expired = await _some_watches(stage, rng), set()
    forms = faults.error_event(410, "Expired"), faults.answer(410, faults.status(410, "Expired"))

    def expiry(proxy, path):
        async def fault(exchange):
            expired.add((proxy, path))
            return await rng.choice(forms)(exchange)

        return fault, lambda request: faults.watches(request) and request.path == path and (proxy, path) not in expired

    for _, watch in watches:
        watch.muted = True
    await asyncio.sleep(rng.uniform(1, 8))
    with ExitStack() as rules:
        for proxy, watch in watches:
            rules.enter_context(proxy.injecting(*expiry(proxy, watch.request.path)))
            watch.hang_up()
        await until(lambda: len(expired) >= len(watches), 5)
    return len(expired)


async def _some_watches(stage, rng, share=0.5):
    """Each with its proxy. At least one is of a kind that changes all the time."""

    def draw():
        proxies = [replica.proxy for replica in stage.replicas]
        watches = [(proxy, watch) for proxy in proxies for watch in proxy.under_way(faults.watches)]
        drawn = [pair for pair in watches if rng.random() < share]
        return drawn if any(watch.request.path.endswith(_BUSY_KINDS) for _, watch in drawn) else []

    return await until(draw, _PATIENCE_SECONDS)
