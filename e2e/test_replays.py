"""Runs the replays of `e2e/replays`. They spend their time waiting, so all run at once, beside one set of services."""

import asyncio
from importlib import import_module

import pytest
import pytest_asyncio

from e2e.replays import MODULES
from e2e.replays.tenant import Tenant
from e2e.support.cluster import Cluster

REPLAYS = {
    f"{module.rpartition('.')[2]}-{name.removeprefix('replay_')}": replay
    for module in MODULES
    for name, replay in vars(import_module(module)).items()
    if name.startswith("replay_")
}
_AT_ONCE = 10


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def pumice(_shared):
    """Like the usual fixture of this name, but for the whole module, and with more room than the replays can fill."""
    control_plane, baseline = _shared
    control_plane.check_running()
    async with control_plane.client() as client:
        async with Cluster(control_plane, client) as cluster:
            await asyncio.gather(cluster.start_pumice(), cluster.add_nodes(4, cpu=256, memory="1Ti"))
            yield cluster
        await baseline.restore(client)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def runs(request, pumice):
    """By name, a task for each replay that this run of pytest has selected."""
    turns = asyncio.Semaphore(_AT_ONCE)

    async def run(name, tenant):
        async with turns:
            await tenant.set_up()
            await REPLAYS[name](tenant)
            await tenant.check_groups()

    names = [item.callspec.params["name"] for item in request.session.items if item.module is request.module]
    tasks = {name: asyncio.create_task(run(name, Tenant(pumice, f"replay-{n}"))) for n, name in enumerate(names)}
    yield tasks
    for task in tasks.values():
        task.cancel()
    await asyncio.gather(*tasks.values(), return_exceptions=True)


@pytest.mark.asyncio(loop_scope="module")
@pytest.mark.parametrize("name", REPLAYS)
async def test_replay(name, runs, pumice):
    try:
        await runs[name]
    except Exception:
        for service in (pumice.admission, pumice.controllers, pumice.scheduler):
            print(f"---- {service.name} ----\n{service.process.log(50)}")  # noqa: T201
        raise
