"""Kubeflow's training-operator with `--gang-scheduler-name=volcano`: no pod is made until the group is admitted."""

from itertools import count

from e2e.replays.objects import group, member, owned_by, pod
from e2e.replays.tenant import CAPABILITY
from e2e.support import eventually, manifest
from pumice.api.kinds import POD_GROUP, SERVICE

REPLICAS = {"mnist-master-0": "master", "mnist-worker-0": "worker", "mnist-worker-1": "worker"}


class PyTorchJob:
    def __init__(self, tenant, owner, **spec):
        self._tenant = tenant
        self._owner = owner
        self._spec = {"minMember": len(REPLICAS), "queue": tenant.queue, **spec}
        self._passes = count()

    async def reconcile(self):
        """One pass of the operator. Returns the names of the pods that it has created."""
        tenant = self._tenant
        # The job's annotations are copied. One that differs each time makes every pass a real write.
        annotations = {"example.com/pass": str(next(self._passes))}
        if "mnist" in await tenant.names(POD_GROUP):
            stored = await tenant.put("mnist", self._spec, annotations)
        else:
            stored = await tenant.create(owned_by(group("mnist", self._spec, status={}), self._owner))
        if stored["status"].get("phase", "") in ("", "Pending"):
            return []
        missing = sorted(REPLICAS.keys() - await tenant.pods())
        for name in missing:
            await tenant.create(owned_by(pod(name, member("mnist", REPLICAS[name])), self._owner))
            if name not in await tenant.names(SERVICE):
                await tenant.create(owned_by(manifest(SERVICE, name, spec={"clusterIP": "None"}), self._owner))
        return missing


async def replay_a_job_is_admitted_without_pods_while_its_group_is_rewritten(tenant):
    job = PyTorchJob(tenant, await tenant.owner("mnist"), minResources={"cpu": "3"})
    async with tenant.full_queue():
        assert await job.reconcile() == []
        await tenant.says("mnist", "capability")
        assert await job.reconcile() == []
    await eventually(job.reconcile, equals=list(REPLICAS))

    async def phase_after_a_pass():
        await job.reconcile()
        return await tenant.phase("mnist")

    await eventually(phase_after_a_pass, equals="Running")
    await tenant.pods_are(Running=3)

    # The job has ended. Its group is deleted, and the default clean-up policy leaves the pods.
    await tenant.finish("mnist")
    await tenant.reaches("mnist", "Completed")
    await tenant.delete(POD_GROUP, "mnist")
    await tenant.queue_holds(0)
    await tenant.pods_are(Succeeded=3)


async def replay_a_lost_pod_is_replaced_although_a_rival_waits_for_the_queue(tenant):
    job = PyTorchJob(tenant, await tenant.owner("mnist"), minResources={"cpu": "3"})
    await eventually(job.reconcile, equals=list(REPLICAS))
    await tenant.reaches("mnist", "Running")

    # The rival would fit into what the lost pod leaves. A group that fell back to Pending would get no new pod.
    async with tenant.rival(CAPABILITY - 2) as rival:
        await tenant.create(pod("rival", member(rival, cpu=CAPABILITY - 2)))
        await tenant.pods_are("rival", WaitingForQueue=1)
        await tenant.remove_pods("mnist-worker-1")
        await tenant.reaches("mnist", "Unknown")
        assert await job.reconcile() == ["mnist-worker-1"]
        await tenant.reaches("mnist", "Running")
        await tenant.pods_are(Running=3, WaitingForQueue=1)


async def replay_a_job_without_minimum_resources_is_admitted_to_a_full_queue(tenant):
    job = PyTorchJob(tenant, await tenant.owner("mnist"))
    async with tenant.full_queue():
        await eventually(job.reconcile, equals=list(REPLICAS))
