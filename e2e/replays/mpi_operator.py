"""Kubeflow's mpi-operator with `--gang-scheduling=volcano`: a Secret, a PodGroup, the workers, the launcher's Job."""

from e2e.replays.objects import batch_job, group, member, owned_by, pod
from e2e.support import manifest
from pumice.api.kinds import POD_GROUP, SECRET


def spec(tenant, members):
    return {"minMember": members, "minResources": {"cpu": str(members)}, "queue": tenant.queue}


async def start_workers(tenant, owner):
    secret = manifest(SECRET, "pi-ssh", type="kubernetes.io/ssh-auth", stringData={"ssh-privatekey": "unused"})
    template = member("pi", volumes=[{"name": "ssh-auth", "secret": {"secretName": "pi-ssh"}}])
    objects = [secret, group("pi", spec(tenant, 3), status={}), *(pod(f"pi-worker-{n}", template) for n in range(2))]
    await tenant.create(*(owned_by(each, owner) for each in objects))


def launcher(owner):
    return owned_by(batch_job("pi-launcher", member("pi", restartPolicy="OnFailure")), owner)


async def replay_workers_start_with_their_launcher_and_outlive_the_group(tenant):
    owner = await tenant.owner("pi")
    await start_workers(tenant, owner)
    await tenant.create(launcher(owner))
    await tenant.pods_are(Running=3)
    await tenant.reaches("pi", "Running")
    await tenant.queue_holds(3)

    await tenant.finish("pi-launcher")
    await tenant.pods_are(Running=2, Succeeded=1)
    await tenant.delete(POD_GROUP, "pi")
    await tenant.queue_holds(0)
    await tenant.pods_are(Running=2, Succeeded=1)
    assert await tenant.names(POD_GROUP) == []


async def replay_a_launcher_that_waits_for_ready_workers_needs_a_lower_minimum(tenant):
    owner = await tenant.owner("pi")
    await start_workers(tenant, owner)
    await tenant.pods_are(Unschedulable=2)
    await tenant.says("pi", "the gang needs 3 pods")

    # The user sets schedulingPolicy.minAvailable to the number of workers, and the operator overwrites the spec.
    await tenant.put("pi", spec(tenant, 2))
    await tenant.pods_are(Running=2)
    await tenant.create(launcher(owner))
    await tenant.pods_are(Running=3)
