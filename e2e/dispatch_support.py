"""What the tests of dispatch share. In them the hub is the member `a`, and the other cluster is `b`."""

import asyncio
from contextlib import asynccontextmanager

from e2e.support import eventually, job, manifest, task
from pumice.api import dispatch, kinds
from pumice.api.meta import ObjectMeta
from pumice_sandbox.tasks import in_background

FLAGS = ("--member-timeout=2s",)


def member_cluster(name, labels=None, **spec):
    return manifest(kinds.MEMBER_CLUSTER, name, labels=labels, spec=spec)


def sent(name, replicas=1, *, to="", marks=None, spec=None, namespace="default", **template):
    """A job that is marked for dispatch."""
    annotations = {dispatch.DISPATCH: "true", **({dispatch.CLUSTERS: to} if to else {}), **(marks or {})}
    return job(name, task("w", replicas, **template), annotations=annotations, namespace=namespace, **(spec or {}))


def command(name, action, target):
    aim = {"apiVersion": kinds.JOB.api_version, "kind": "Job", "name": target, "uid": "any"}
    return manifest(kinds.COMMAND, name, action=action, target=aim)


async def join(clusters, *, cpu_a=4, cpu_b=8):
    await clusters.hub.add_nodes(1, cpu=cpu_a)
    await clusters.member.add_nodes(1, cpu=cpu_b)
    await clusters.store_member_kubeconfig("b")
    await clusters.hub.create(member_cluster("a", hub=True), member_cluster("b", {"region": "west"}, secretName="b"))


async def start_dispatcher(hub, *flags):
    dispatcher = hub.replica("dispatcher", "")
    await dispatcher.start(*FLAGS, *flags)
    return dispatcher


async def readiness(hub, name):
    return (await hub.status(kinds.MEMBER_CLUSTER, name))["conditions"][0]


async def until_member(hub, name, reason):
    async def check():
        condition = await readiness(hub, name)
        assert condition["reason"] == reason, condition
        return condition

    return await eventually(check, seconds=30)


async def placement(hub, name, namespace="default"):
    return dispatch.placement_of(ObjectMeta.model_validate((await hub.get(kinds.JOB, name, namespace))["metadata"]))


async def until(cluster, name, phase=None, *, reason=None, saying="", namespace="default"):
    """Returns the job's state."""

    async def check():
        state = (await cluster.status(kinds.JOB, name, namespace))["state"]
        assert phase in (None, state["phase"]), state
        assert reason in (None, state.get("reason")), state
        assert saying in state.get("message", ""), state
        return state

    return await eventually(check, name, seconds=30)


@asynccontextmanager
async def every_pod(*clusters):
    """Yields the names of all pods that are ever created on each cluster, once for each time."""
    seen = [[] for _ in clusters]
    lists = [await cluster.client.request("GET", kinds.POD.path()) for cluster in clusters]

    async def follow(cluster, listed, names):
        since = {"resourceVersion": listed["metadata"]["resourceVersion"]}
        async for events in cluster.client.watch(kinds.POD, since, silence=600):
            names += [event["object"]["metadata"]["name"] for event in events if event["type"] == "ADDED"]

    async def follow_all():
        await asyncio.gather(*map(follow, clusters, lists, seen))

    async with in_background(follow_all()):
        yield seen
