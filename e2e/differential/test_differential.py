"""The whole comparison is one test, since its waves share a history. With `-s` it prints its counts."""

import asyncio
import os

import pytest

from e2e.differential.comparison import Comparison
from e2e.differential.history import PODS_PER_WAVE, History
from e2e.differential.kube_scheduler import open_kube_scheduler
from e2e.differential.mirror import PROJECTIONS
from e2e.support import eventually
from pumice.api.objects import Key
from pumice_sandbox.control_plane import ControlPlane
from pumice_sandbox.processes import Workspace

SEED = int(os.environ.get("PUMICE_SEED", "1"))
WAVES = 12


async def test_pumice_and_kube_scheduler_accept_the_same_nodes(programs):
    comparison = Comparison()
    async for wave in scheduled_waves(programs):
        comparison.replay(*wave)
    counts, pods = comparison.counts, WAVES * PODS_PER_WAVE
    print(f"Seed {SEED}, {pods} pods: {dict(counts)}\nDecisive: {dict(comparison.coverage.decisive)}")  # noqa: T201

    if disagreements := comparison.disagreements:
        first = "\n".join(disagreements[:3])
        pytest.fail(f"{len(disagreements)} disagreements with PUMICE_SEED={SEED}. The first:\n{first}", pytrace=False)
    assert counts["placed"] + counts["refused"] >= 2000
    assert min(counts["placed"], counts["refused"], counts["reasons compared"]) >= pods / 5
    assert not comparison.coverage.too_rare()
    # The scores agree too, except that kube-scheduler 1.34 leaves a waiting pod's pod-level requests out of them.
    assert counts["same node"] >= 0.98 * counts["placed"]


async def scheduled_waves(programs):
    """For each wave, kube-scheduler's answers, and the cluster before and after them."""
    with Workspace() as workspace:
        plane = ControlPlane(workspace, programs)
        await plane.start()
        async with plane.client() as client, open_kube_scheduler(plane, client) as kube_scheduler:
            history = History(client, SEED)
            await history.begin()
            after = await everything(client)
            for number in range(WAVES):
                pods = await history.add_wave(number, after)
                before = await once_cached(client)
                answers = await kube_scheduler.schedule(pods)
                after = await everything(client)
                yield dict(zip(pods, answers, strict=True)), before, after


async def everything(client, version=""):
    """All that Pumice watches, by kind and key. Version "0" is what the API server has in its own cache."""

    async def objects(kind):
        listing = await client.request("GET", kind.path(""), query={"resourceVersion": version})
        return kind, {Key.of(raw): raw for raw in listing["items"] or ()}

    return dict(await asyncio.gather(*map(objects, PROJECTIONS)))


async def once_cached(client):
    """The same, once that cache is current: kube-scheduler starts from it."""
    stored = await everything(client)

    async def is_current():
        return await everything(client, "0") == stored

    await eventually(is_current, "the API server's cache is current")
    return stored
