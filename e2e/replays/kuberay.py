"""KubeRay with `--batch-scheduler=volcano`: a PodGroup, then every pod at once, with no wait for admission."""

import pytest

from e2e.controllers_support import command
from e2e.replays.objects import batch_job, group, member, owned_by, pod
from e2e.support import eventually, manifest, queue
from pumice.api.kinds import BATCH_JOB, CONFIG_MAP, POD_GROUP, PRIORITY_CLASS, QUEUE
from pumice.kube.errors import ApiError, NotFound

NAME = "ray-demo-pg"


def spec(tenant, members, cpu, **fields):
    return {"minMember": members, "minResources": {"cpu": str(cpu)}, "queue": tenant.queue, **fields}


def ray_group(owner, spec, **fields):
    return owned_by(group(NAME, spec, status={"phase": "Pending"}, **fields), owner)


def ray_pods(tenant, owner, role, indexes, **fields):
    template = member(NAME, role, labels={"volcano.sh/queue-name": tenant.queue}, **fields)
    return [owned_by(pod(f"demo-{role}-{index}", template), owner) for index in indexes]


def cluster_pods(tenant, owner, **fields):
    return [*ray_pods(tenant, owner, "headgroup", [0], **fields), *ray_pods(tenant, owner, "workers", [0, 1], **fields)]


async def replay_a_cluster_waits_for_its_queue_then_scales(tenant):
    await tenant.cluster.create(manifest(PRIORITY_CLASS, "ray-urgent", value=1000))
    urgent = {"priorityClassName": "ray-urgent"}
    owner = await tenant.owner("demo")
    copied = {"ray.io/ft-enabled": "true", "kubectl.kubernetes.io/last-applied-configuration": '{"kind":"RayCluster"}'}
    async with tenant.full_queue():
        created = await tenant.create(ray_group(owner, spec(tenant, 3, 3, **urgent), annotations=copied))
        assert created["status"] == {"phase": "Pending"}
        await tenant.create(*cluster_pods(tenant, owner, **urgent))
        await tenant.pods_are(WaitingForQueue=3)
        assert await tenant.phase(NAME) == "Pending"
    await tenant.pods_are(Running=3)
    await tenant.reaches(NAME, "Running")
    assert await tenant.names(POD_GROUP) == [NAME]

    # The status is part of the object, with no subresource, so writing it has raised the generation.
    running = await tenant.group(NAME)
    assert running["metadata"]["generation"] > created["metadata"]["generation"]
    assert copied.items() <= running["metadata"]["annotations"].items()
    with pytest.raises(NotFound):
        await tenant.cluster.client.request("GET", POD_GROUP.path(tenant.namespace, NAME, "status"))

    # More replicas raise the minimum before their pods exist.
    await tenant.put(NAME, spec(tenant, 5, 5, **urgent))
    await tenant.create(*ray_pods(tenant, owner, "workers", [2, 3], **urgent))
    await tenant.pods_are(Running=5)
    await tenant.queue_holds(5)

    # Ray's autoscaler adds workers and leaves the minimum alone. The queue's capability stops them one by one.
    await tenant.create(*ray_pods(tenant, owner, "workers", range(4, 10), **urgent))
    await tenant.pods_are(Running=10, WaitingForQueue=1)
    await tenant.reaches(NAME, "Running")

    await tenant.delete(CONFIG_MAP, "demo")
    await eventually(lambda: tenant.names(POD_GROUP), equals=[])
    await tenant.queue_holds(0)


async def replay_a_suspended_cluster_keeps_its_group_and_resumes(tenant):
    owner = await tenant.owner("demo")
    await tenant.create(ray_group(owner, spec(tenant, 3, 3)), *cluster_pods(tenant, owner))
    await tenant.reaches(NAME, "Running")

    await tenant.remove_pods(*await tenant.pods())
    await tenant.reaches(NAME, "Inqueue")
    await tenant.queue_holds(3)

    await tenant.create(*cluster_pods(tenant, owner))
    await tenant.pods_are(Running=3)
    await tenant.reaches(NAME, "Running")


async def replay_a_job_holds_room_for_its_submitter_and_shrinks_to_nothing(tenant):
    owner = await tenant.owner("demo")
    await tenant.create(ray_group(owner, spec(tenant, 3, 4)), *cluster_pods(tenant, owner))
    await tenant.reaches(NAME, "Running")
    await tenant.queue_holds(4)

    await tenant.create(owned_by(batch_job("submitter", member(NAME, "submittergroup")), owner))
    await tenant.pods_are(Running=4)
    await tenant.finish("submitter")
    await tenant.pods_are(Running=3, Succeeded=1)
    await tenant.put(NAME, spec(tenant, 3, 3))
    await tenant.queue_holds(3)

    # Go leaves out a minMember of 0.
    await tenant.remove_pods(*await tenant.pods("demo"))
    await tenant.put(NAME, {"minResources": {}, "queue": tenant.queue})
    await tenant.reaches(NAME, "Completed")
    await tenant.delete(BATCH_JOB, "submitter")
    await tenant.queue_holds(0)
    assert await tenant.names(POD_GROUP) == [NAME]


async def replay_a_hard_topology_that_nothing_meets_waits_and_a_soft_one_runs(tenant):
    owner = await tenant.owner("demo")
    hard = spec(tenant, 3, 3, networkTopology={"mode": "hard", "highestTierAllowed": 1})
    await tenant.create(ray_group(owner, hard), *cluster_pods(tenant, owner))
    await tenant.says(NAME, "networkTopology")
    assert await tenant.cluster.placements(namespace=tenant.namespace) == {}

    await tenant.put(NAME, spec(tenant, 3, 3, networkTopology={"mode": "soft"}))
    await tenant.pods_are(Running=3)


async def replay_the_queue_label_is_absent_misspelt_or_names_a_closed_queue(tenant):
    owner = await tenant.owner("demo")
    with pytest.raises(ApiError, match="no-such-queue"):
        await tenant.create(ray_group(owner, spec(tenant, 3, 3, queue="no-such-queue")))

    await tenant.cluster.create(queue("ray-closed"), command(QUEUE, "ray-closed", "CloseQueue"))

    async def refusal():
        body = group("probe", spec(tenant, 3, 3, queue="ray-closed"))
        body["metadata"]["namespace"] = tenant.namespace
        try:
            await tenant.cluster.client.create(POD_GROUP, body, query={"dryRun": "All"})
        except ApiError as error:
            return error.message

    assert "Clos" in await eventually(refusal, "the closed queue refuses groups")

    stored = await tenant.create(ray_group(owner, {"minMember": 3, "minResources": {"cpu": "3"}}))
    assert stored["spec"]["queue"] == "default"
    await tenant.create(*cluster_pods(tenant, owner))
    await tenant.pods_are(Running=3)
