"""The PodGroup controller against a real API server and Kubernetes' own workload controllers."""

from e2e.support import eventually, manifest, pod, pod_group, pod_template, stays
from pumice.api import keys
from pumice.api.kinds import BATCH_JOB, DEPLOYMENT, POD_GROUP, STATEFUL_SET


def workload(kind, name, replicas, annotations=None):
    template = pod_template(cpu=2, schedulerName="volcano", restartPolicy="Always", labels={"app": name})
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return manifest(kind, name, annotations=annotations, spec=spec)


async def shared_group(cluster, prefix, count):
    """The one group that this many pods have all joined."""

    async def check():
        pods = await cluster.pods(prefix)
        names = {each["metadata"]["annotations"][keys.GROUP_NAME] for each in pods.values()}
        assert (len(pods), len(names)) == (count, 1)
        return await cluster.get(POD_GROUP, names.pop())

    return await eventually(check)


async def test_a_deployments_group_follows_its_owner(cluster):
    await cluster.controllers.start()
    await cluster.create(workload(DEPLOYMENT, "web", 40, {keys.GROUP_MIN_MEMBER: "2"}))
    name = (await shared_group(cluster, "web-", 40))["metadata"]["name"]

    async def size():
        spec = (await cluster.get(POD_GROUP, name))["spec"]
        return spec["minMember"], spec["minResources"]["cpu"], spec["queue"]

    assert await size() == (2, "4", "default")
    await cluster.patch(POD_GROUP, name, {"spec": {"queue": "moved"}})
    await cluster.patch(DEPLOYMENT, "web", {"metadata": {"annotations": {keys.GROUP_MIN_MEMBER: "3"}}})
    await eventually(size, equals=(3, "6", "moved"))
    await cluster.delete(POD_GROUP, name)
    await eventually(size, "pods that still wait get their group back", equals=(3, "6", "default"))
    await cluster.patch(DEPLOYMENT, "web", {"spec": {"replicas": 0}})
    await eventually(lambda: cluster.names(POD_GROUP), equals=[])


async def test_stateful_sets_jobs_and_bare_pods_get_groups(cluster):
    await cluster.controllers.start()
    batch = {"parallelism": 2, "completions": 2, "template": pod_template(schedulerName="volcano")}
    await cluster.create(
        workload(STATEFUL_SET, "db", 1),
        manifest(BATCH_JOB, "batch", annotations={keys.GROUP_MIN_MEMBER: "2"}, spec=batch),
        pod("bare", annotations={keys.GROUP_QUEUE_NAME: "research"}),
    )
    assert (await shared_group(cluster, "db-", 1))["metadata"]["ownerReferences"][0]["kind"] == "StatefulSet"
    assert (await shared_group(cluster, "batch-", 2))["spec"]["minMember"] == 2
    bare = await shared_group(cluster, "bare", 1)
    assert (bare["spec"]["queue"], bare["status"]["phase"]) == ("research", "Pending")


async def test_what_other_operators_bring_is_left_alone(cluster):
    await cluster.controllers.start()
    await cluster.create(pod("early", "late-group"), pod("other", schedulerName="default-scheduler"))
    await cluster.create(pod_group("first", 0), pod("member", "first"), pod_group("late-group", 1))

    async def everything():
        return await cluster.list(POD_GROUP), await cluster.pods()

    groups, pods = await everything()
    assert [each["metadata"]["name"] for each in groups] == ["first", "late-group"]
    await stays(everything, equals=(groups, pods))
