"""Kubeflow Trainer v2 with `podGroupPolicy.volcano`: an applied PodGroup, and pods that come from a JobSet's Jobs."""

from e2e.replays.objects import batch_job, group, member, owned_by
from e2e.support import stays
from pumice.api.kinds import BATCH_JOB, POD_GROUP


def train_group(tenant, owner, pods):
    spec = {"minMember": pods, "minResources": {"cpu": str(pods)}, "queue": tenant.queue}
    return owned_by(group("tune", spec), owner)


async def replay_a_suspended_job_is_resized_and_resumed(tenant):
    owner = await tenant.owner("tune")
    applied = await tenant.apply(train_group(tenant, owner, 2), "trainer")
    assert "status" not in applied
    await tenant.create(batch_job("tune-node-0", member("tune"), 3, completionMode="Indexed", suspend=True))
    await tenant.reaches("tune", "Inqueue")

    # While the job is suspended the group is applied again. That leaves the scheduler's status alone.
    applied = await tenant.apply(train_group(tenant, owner, 4), "trainer")
    assert applied["status"]["phase"] == "Inqueue"
    await tenant.queue_holds(4)

    # The group counts the pods of every Job, so none starts before the last Job has made its pod.
    await tenant.patch(BATCH_JOB, "tune-node-0", {"spec": {"suspend": False}})
    await tenant.pods_are(Unschedulable=3)
    await tenant.create(batch_job("tune-launcher-0", member("tune"), completionMode="Indexed"))
    await tenant.pods_are(Running=4)
    assert await tenant.names(POD_GROUP) == ["tune"]

    # The group outlives the training, and must then hold nothing.
    await tenant.finish("tune")
    await tenant.reaches("tune", "Completed")
    await tenant.queue_holds(0)


async def replay_a_runtime_that_names_no_scheduler_gets_no_gang(tenant):
    await tenant.apply(train_group(tenant, await tenant.owner("tune"), 2), "trainer")
    await tenant.create(batch_job("tune-node-0", member("tune", schedulerName=None), 2, completionMode="Indexed"))
    await tenant.pods_are(Pending=2)
    await tenant.queue_holds(2)
    await stays(lambda: tenant.cluster.placements(namespace=tenant.namespace), "left to kube-scheduler", equals={})
