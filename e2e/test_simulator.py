"""A workload that exists before the scheduler starts is placed alike by the simulator and by the real services."""

from functools import partial

import pytest

from e2e.support import eventually, queue, stays
from pumice.api.keys import GROUP_NAME
from pumice.api.kinds import POD, POD_GROUP
from pumice_insight.reading import read_snapshot
from pumice_scheduler.shell.profile import Profile
from pumice_simulator.simulation import simulate
from tests.simulator.workloads import mixed_workload


def placed(history):
    return {pod.key.name: pod.node for pod in history.pods if pod.node}


@pytest.mark.parametrize("seed", [1, 6, 25])
async def test_the_simulator_places_pods_as_the_scheduler_does(cluster, seed):
    surroundings, work = mixed_workload(seed)
    surroundings = [*surroundings, queue("default")]
    # As the simulator takes them: what arrives together is older if it is first by name.
    surroundings.sort(key=lambda each: each["metadata"]["name"])
    await cluster.create(queue("root"))
    await cluster.controllers.start()
    await cluster.admission.start()
    for each in surroundings:
        await cluster.create(each)

    async def groups():
        return len(await cluster.names(POD_GROUP))

    async def live():
        return {name: node for name, node in (await cluster.placements()).items() if node}

    for count, objects in enumerate(work, start=1):
        await cluster.create(*objects)
        await eventually(groups, equals=count)
    await eventually(partial(_all_pods_have_groups, cluster))
    snapshot = await read_snapshot(cluster.client, "default", timeout=30)

    of_files = simulate([*surroundings, *(each for objects in work for each in objects)], Profile())
    stored = [raw for objects in snapshot.objects.values() for raw in objects.values()]
    assert placed(simulate(stored, Profile(), start=snapshot.taken)) == placed(of_files)
    assert 0 < len(placed(of_files)) < len(of_files.pods)

    await cluster.scheduler.start()
    await eventually(live, equals=placed(of_files), seconds=15)
    await stays(live, equals=placed(of_files))


async def _all_pods_have_groups(cluster):
    return all(GROUP_NAME in pod["metadata"].get("annotations", {}) for pod in await cluster.list(POD))
