import asyncio
from dataclasses import replace

import pytest

from pumice.api.objects import Key
from pumice_scheduler.engine.decisions import GroupReport
from pumice_scheduler.shell import muster
from tests.scheduler.world import World, nodes, pod, pod_group


@pytest.fixture
def admission():
    world = World(nodes(1), pod_group("g", 1)).step()
    report = next(each for each in world.decisions if isinstance(each, GroupReport))
    return replace(report, group=replace(report.group, owned=True))


@pytest.fixture(autouse=True)
def only_pods_end_the_wait(monkeypatch):
    for name, seconds in {
        "_QUIET_SECONDS": 0,
        "_PATIENCE_SECONDS": 3600,
        "_LONGEST_SECONDS": 3600,
        "_START_SECONDS": 3600,
    }.items():
        monkeypatch.setattr(muster, name, seconds)


async def is_waiting(task):
    await asyncio.sleep(0.01)
    return not task.done()


async def test_a_new_leader_waits_for_the_pods_of_what_it_has_admitted(admission):
    waiter = muster.Muster()
    waiter.note_decision(admission)
    waiter.note_decision(replace(admission, group=replace(admission.group, key=Key("default", "h"))))
    waiting = asyncio.create_task(waiter.wait())
    for group in ("g", "h"):
        assert await is_waiting(waiting)
        waiter.note_pod(World(pod("p", group)).pods()["p"])
    await asyncio.wait_for(waiting, 30)


async def test_one_job_is_no_backlog(admission):
    waiter = muster.Muster()
    for _ in range(2):
        waiter.note_decision(admission)
        assert not await is_waiting(asyncio.create_task(waiter.wait()))


async def test_later_admissions_are_not_waited_for(admission):
    waiter = muster.Muster()
    await waiter.wait()
    waiter.note_decision(admission)
    assert not await is_waiting(asyncio.create_task(waiter.wait()))
