"""Two scheduler processes that split one cluster."""

import asyncio
from collections import Counter

from e2e.support import eventually, pod, pod_group, stays
from pumice.api import kinds
from pumice_sandbox.builders import manifest
from pumice_scheduler.shell.portions import replica_for

NODES = [f"n{index}" for index in range(4)]


def shard(name, nodes):
    return manifest(kinds.NODE_SHARD, name, spec={"nodesDesired": nodes})


def flags(name):
    names = (f"--{flag}={name}" for flag in ("scheduler-name", "scheduler-sharding-name", "leader-elect-resource-name"))
    return *names, "--scheduler-sharding-mode=hard", "--leader-elect"


def right_to_leases(*names):
    """The chart's role covers only the lease `volcano`."""
    group, metadata = "rbac.authorization.k8s.io", {"name": "shard-leases", "namespace": "volcano-system"}
    common = {"apiVersion": f"{group}/v1", "metadata": metadata}
    rule = {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["get", "watch", "update"]}
    role = {**common, "kind": "Role", "rules": [{**rule, "resourceNames": list(names)}]}
    grant = {"roleRef": {"apiGroup": group, "kind": "Role", "name": metadata["name"]}}
    return role, {**common, **grant, "kind": "RoleBinding", "subjects": [{"kind": "User", "name": "pumice-scheduler"}]}


def gang(name, scheduler, size, minimum, **fields):
    pods = [pod(f"{name}-{index}", name, schedulerName=scheduler, **fields) for index in range(size)]
    return pod_group(name, minimum), *pods


async def test_two_schedulers_split_the_nodes_trade_them_and_come_to_rest(cluster):
    async def in_use():
        return {name: (await cluster.status(kinds.NODE_SHARD, name)).get("nodesInUse", []) for name in "ab"}

    async def load(prefix=""):
        return Counter(filter(None, (await cluster.placements(prefix)).values()))

    async def assign(**desired):
        for name, nodes in desired.items():
            await cluster.patch(kinds.NODE_SHARD, name, {"spec": {"nodesDesired": nodes}})

    async def versions():
        lists = [await cluster.list(kind) for kind in (kinds.POD_GROUP, kinds.QUEUE, kinds.NODE_SHARD)]
        return [each["metadata"]["resourceVersion"] for objects in lists for each in objects]

    await cluster.add_nodes(4, cpu=8)
    await cluster.create(shard("a", NODES[:2]), shard("b", NODES[2:]), *right_to_leases("a", "b"))
    await asyncio.gather(*(cluster.replica("scheduler", name).start(*flags(name)) for name in "ab"))
    await eventually(in_use, equals={"a": NODES[:2], "b": NODES[2:]})
    assert {"a", "b"} <= set(await cluster.names(kinds.LEASE, "volcano-system"))

    await cluster.create(*gang("first-a", "a", 2, 2), *gang("first-b", "b", 2, 2), *gang("huge", "b", 1, 1, cpu=9))
    await eventually(load, equals=dict.fromkeys(NODES, 1))
    assert set(await load("first-a")) == set(NODES[:2])

    # Both want more than there is, while the nodes change hands again and again.
    async def trade():
        for turn in range(1, 6):
            ours, theirs = (NODES[2:], NODES[:2]) if turn % 2 else (NODES[:2], NODES[2:])
            await assign(a=ours, b=theirs)
            await eventually(in_use, equals={"a": ours, "b": theirs})

    async def submit(name):
        for each in gang(f"many-{name}", name, 20, 1):
            await cluster.create(each)

    await asyncio.gather(trade(), submit("a"), submit("b"))
    await eventually(load, equals=dict.fromkeys(NODES, 8))

    # Each group says what its own scheduler sees, and nobody writes any more.
    async def is_told():
        (condition,) = (await cluster.status(kinds.POD_GROUP, "huge"))["conditions"]
        allocated = (await cluster.status(kinds.QUEUE, "default"))["allocated"]
        return "Insufficient cpu" in condition["message"] and allocated["cpu"] == "32"

    async def is_at_rest():
        before = await versions()
        await stays(versions, equals=before, seconds=3.5)  # longer than a queue's share is held back
        return True

    await eventually(is_told)
    await eventually(is_at_rest, seconds=20)
    assert await is_told()
    assert await load() == dict.fromkeys(NODES, 8)

    # Any of them admits a group that has no pods yet.
    await cluster.create(pod_group("early", 1))
    await eventually(lambda: cluster.phase(kinds.POD_GROUP, "early"), equals="Inqueue")


async def test_replicas_split_nodes_and_groups_by_hash(cluster, monkeypatch):
    monkeypatch.setenv("MULTI_SCHEDULER_ENABLE", "true")
    monkeypatch.setenv("SCHEDULER_NUM", "2")
    await cluster.add_nodes(8, cpu=8)
    groups = [f"group{letter}" for letter in "abcdefgh"]
    await cluster.create(*(each for name in groups for each in gang(name, "volcano", 2, 2)))

    for ordinal in range(2):
        monkeypatch.setenv("SCHEDULER_POD_NAME", f"scheduler-{ordinal}")
        await cluster.replica("scheduler", f"replica-{ordinal}").start("--leader-elect=false")

    async def owners():
        return {name: replica_for(node, 2) for name, node in (await cluster.placements()).items() if node}

    wanted = {f"{name}-{index}": replica_for(f"default/{name}", 2) for name in groups for index in range(2)}
    assert set(wanted.values()) == {0, 1}
    await eventually(owners, equals=wanted)
