"""A cluster of GPU nodes and the jobs that fill it, as the engine is told of them."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import StrEnum
from functools import cache
from random import Random

from pumice.api.objects import JsonObject, format_time
from pumice.api.podgroup import PodGroup, PodGroupPhase
from pumice.api.queue import Queue
from pumice_sandbox.builders import pod, pod_group, queue
from pumice_sandbox.nodes import NodeShape, numbered_nodes
from pumice_scheduler.engine.group_info import GroupInfo
from pumice_scheduler.engine.inputs import Info, NodeInfo, PodInfo, Priorities, Update
from pumice_scheduler.engine.queue_info import QueueInfo

GPUS_PER_NODE = 8
NOW = 1_800_000_000.0
TENANTS_QUEUE, OTHER_QUEUE = "tenants", "other"
LOWEST, URGENT = "spot", "urgent"

_LOW_PRIORITIES = {LOWEST: 10, "batch": 20, "normal": 30}
_GANG_SIZES = (1, 1, 1, 2, 4, 8, 16, 64)
# The GPUs of the pods that fill one node.
_SPLITS = ((8,), (8,), (4, 4), (4, 2, 2), (2, 2, 2, 2), (4, 2, 1, 1), (2, 2, 1, 1, 1, 1), (1,) * 8)
_serials = itertools.count()


class Tenants(StrEnum):
    GANGS = "mixed gangs"
    """Of 1 to 64 pods with 1 to 8 GPUs each, strewn over the nodes."""
    SINGLE_PODS = "one-GPU pods"


@cache
def empty_cluster(nodes: int) -> list[Update]:
    queues = (stored(queue(name, reclaimable=True)) for name in (TENANTS_QUEUE, OTHER_QUEUE))
    return [
        Priorities({**_LOW_PRIORITIES, URGENT: 1000}),
        *(QueueInfo.of(Queue.model_validate(raw)) for raw in queues),
        *map(NodeInfo.of, numbered_nodes(nodes, NodeShape(gpus=GPUS_PER_NODE))),
    ]


@cache
def running_jobs(nodes: int, tenants: Tenants) -> list[Update]:
    """They hold every GPU, and are the same in every run."""
    random, updates = Random(0), []
    splits, sizes = (_SPLITS, _GANG_SIZES) if tenants is Tenants.GANGS else ([(1,) * GPUS_PER_NODE], [1])
    places: defaultdict[int, list[str]] = defaultdict(list)
    for index in range(nodes):
        for gpus in random.choice(splits):
            places[gpus].append(f"node-{index}")
    for gpus, free in places.items():
        random.shuffle(free)
        while free:
            taken = [free.pop() for _ in range(min(random.choice(sizes), len(free)))]
            updates += gang(f"job-{len(updates)}", TENANTS_QUEUE, random.choice(list(_LOW_PRIORITIES)), gpus, taken)
    return updates


def gang(name: str, queue_name: str, priority: str, gpus: int, nodes: Sequence[str]) -> Iterator[Info]:
    """An admitted group and a pod for each of the nodes. Empty names make it wait."""
    runs = all(nodes)
    group = stored(pod_group(name, len(nodes), queue_name, priorityClassName=priority))
    group["status"] = {"phase": PodGroupPhase.RUNNING if runs else PodGroupPhase.INQUEUE}
    yield GroupInfo.of(PodGroup.model_validate(group))
    for index, node in enumerate(nodes):
        raw = stored(pod(f"{name}-w-{index}", name, cpu=6 * gpus, memory=f"{48 * gpus}Gi", gpu=gpus, nodeName=node))
        raw["metadata"]["ownerReferences"] = [{"kind": "Job", "name": name, "controller": True}]
        yield PodInfo.of({**raw, "status": {"phase": "Running" if runs else "Pending"}})


def stored(raw: JsonObject) -> JsonObject:
    raw["metadata"] |= {"uid": f"uid-{next(_serials)}", "creationTimestamp": format_time(NOW - 60)}
    return raw
