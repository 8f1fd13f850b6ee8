"""Spotify's Flink operator, whose PodGroup spans three owners of pods, and Apache's, which knows no PodGroups."""

from e2e.replays.objects import GROUP, ROLE, batch_job, group, member, owned_by, pod, stateful_set
from e2e.support import manifest, pod_template
from pumice.api.kinds import DEPLOYMENT, POD_GROUP, STATEFUL_SET

NAME = "flink-words"


async def replay_one_group_with_quota_keys_spans_three_owners_and_is_rescaled(tenant):
    # No node has a resource of such a name, and the limits are far beyond the queue's capability.
    quota_keys = {"requests.cpu": "4", "requests.memory": "4Gi", "limits.cpu": "64", "limits.memory": "64Gi"}
    spec = {"minMember": 4, "minResources": {"cpu": "4", "memory": "4Gi", **quota_keys}, "queue": tenant.queue}
    template = member(NAME, memory="1Gi")
    owner = await tenant.owner("words")
    sets = [stateful_set("words-jobmanager", template), stateful_set("words-taskmanager", template, 2)]
    await tenant.create(*(owned_by(each, owner) for each in [group(NAME, spec, status={}), *sets]))
    await tenant.pods_are(Unschedulable=3)
    await tenant.create(owned_by(batch_job("words-job-submitter", template), owner))
    await tenant.pods_are(Running=4)
    await tenant.queue_holds(4)

    # The submitter still counts once it has finished. Rescaling changes minMember and leaves minResources stale.
    await tenant.finish("words-job-submitter")
    for task_managers in (4, 1):
        await tenant.put(NAME, {**spec, "minMember": task_managers + 2})
        await tenant.patch(STATEFUL_SET, "words-taskmanager", {"spec": {"replicas": task_managers}})
        await tenant.pods_are(Running=task_managers + 1, Succeeded=1)
        await tenant.reaches(NAME, "Running")
    # With fewer than minMember pods still running, the stale figure holds nothing beyond what they use.
    await tenant.queue_holds(2)
    assert await tenant.names(POD_GROUP) == [NAME]


async def replay_apaches_operator_gets_automatic_groups(tenant):
    annotations = {"scheduling.volcano.sh/queue-name": tenant.queue}
    fields = {"schedulerName": "volcano", "annotations": annotations}
    template = pod_template(labels={"app": "words"}, restartPolicy="Always", **fields)
    spec = {"selector": {"matchLabels": {"app": "words"}}, "template": template}
    job_manager = await tenant.create(manifest(DEPLOYMENT, "words", spec=spec))
    await tenant.pods_are(Running=1)

    # The JobManager makes the TaskManagers, and names its Deployment as their owner.
    task_managers = [pod(f"words-taskmanager-1-{index}", pod_template(**fields)) for index in (1, 2)]
    await tenant.create(*(owned_by(each, job_manager) for each in task_managers))
    await tenant.pods_are(Running=3)
    groups = await tenant.cluster.list(POD_GROUP, tenant.namespace)
    assert [(each["spec"]["queue"], each["spec"]["minMember"]) for each in groups] == [(tenant.queue, 1)] * 2


async def replay_apaches_operator_joins_a_group_that_the_user_made(tenant):
    roles = {"jobmanager": 1, "taskmanager": 1}
    resources = {"cpu": "2", "count/pods": "2"}
    await tenant.create(
        group(NAME, {"minMember": 2, "minTaskMember": roles, "minResources": resources, "queue": tenant.queue})
    )

    # This annotation looks right, but joins nothing: the pod gets a group of its own.
    look_alike = pod_template(schedulerName="volcano", annotations={"scheduling.volcano.sh/group-name": NAME})
    stray = await tenant.create(pod("stray", look_alike))
    await tenant.pods_are("stray", Running=1)
    joined = (await tenant.pods())["stray"]["metadata"]["annotations"][GROUP]
    assert joined == f"podgroup-{stray['metadata']['uid']}"

    # Two pods meet minMember, but a role is missing. A role is named by an annotation, or else by a label.
    await tenant.create(*(pod(f"words-taskmanager-{index}", member(NAME, "taskmanager")) for index in (1, 2)))
    await tenant.pods_are("words", Unschedulable=2)
    await tenant.says(NAME, "jobmanager")
    await tenant.create(pod("words-jobmanager", member(NAME, labels={ROLE: "jobmanager"})))
    await tenant.pods_are("words", Running=3)
