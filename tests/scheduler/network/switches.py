"""Builders of switch trees, and of jobs with a topology. A node r1-n2 hangs on rack r1 and has 8 GPUs."""

from collections import Counter

from tests.scheduler.eviction.arena import OWNER, job
from tests.scheduler.world import node, partitioned, pod

SOFT = {"mode": "soft"}


def hard(limit):
    return {"mode": "hard", "highestTierName" if isinstance(limit, str) else "highestTierAllowed": limit}


def hyper_node(name, tier, nodes=(), children=(), patterns=(), labels=(), tier_name=None):
    members = [("Node", {"exactMatch": {"name": each}}) for each in nodes]
    members += [("HyperNode", {"exactMatch": {"name": each}}) for each in children]
    members += [("Node", {"regexMatch": {"pattern": each}}) for each in patterns]
    members += [("Node", {"labelMatch": each}) for each in labels]
    spec = {"tier": tier, "members": [{"type": kind, "selector": selector} for kind, selector in members]}
    spec |= {"tierName": tier_name} if tier_name else {}
    return {"apiVersion": "topology.volcano.sh/v1alpha1", "kind": "HyperNode", "metadata": {"name": name}, "spec": spec}


def cluster(*spines):
    """Each spine s0, s1 ... is given as the sizes of its racks. Racks are numbered throughout."""
    objects, racks = [], 0
    for index, sizes in enumerate(spines):
        names = [f"r{racks + offset}" for offset in range(len(sizes))]
        racks += len(sizes)
        for rack, size in zip(names, sizes, strict=True):
            hosts = [f"{rack}-n{each}" for each in range(size)]
            objects += [node(host, cpu=64, gpu=8, labels={"host": host}) for host in hosts]
            objects.append(hyper_node(rack, 1, hosts, tier_name="rack"))
        objects.append(hyper_node(f"s{index}", 2, children=names, tier_name="spine"))
    return objects


def busy(*hosts, gpu=8, **fields):
    """Another scheduler's pods, named after their nodes."""
    pods = [pod(f"on-{host}", gpu=gpu, nodeName=host, schedulerName="other", **fields) for host in hosts]
    return [{**each, "status": {"phase": "Running"}} for each in pods]


def trainer(name, size, topology, rank="mid", gpu=8, group=None, **fields):
    return job(name, size, rank, gpu=gpu, group={"networkTopology": topology, **(group or {})}, **fields)


def in_partitions(name, count, size, each, whole=None, minimum=None, rank="mid", gpu=8):
    group, *pods = partitioned(name, count, size, count if minimum is None else minimum, gpu=gpu)
    group["spec"]["subGroupPolicy"][0]["networkTopology"] = each
    group["spec"] |= {"networkTopology": whole, "priorityClassName": rank}
    for member in pods:
        member["metadata"]["ownerReferences"] = [OWNER]
    return [group, *pods]


def racks_of(world, name="j"):
    return dict(Counter(host.split("-")[0] for host in world.placed(f"{name}-").values()))


def racks_by_partition(world, size, name="j"):
    racks = {}
    for pod_name, host in world.placed(f"{name}-").items():
        racks.setdefault(int(pod_name.rpartition("-")[2]) // size, set()).add(host.split("-")[0])
    return ["+".join(sorted(racks[each])) for each in sorted(racks)]
