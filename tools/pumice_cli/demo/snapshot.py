"""What the demo knows of the cluster at one moment, worked out from the API's objects alone."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from pumice.api import keys
from pumice.api.kinds import JOB
from pumice.api.objects import JsonObject, Key
from pumice.api.quantity import value
from pumice.api.resources import pod_requests
from pumice_sandbox.nodes import GPU

_NANOS = 10**9


@dataclass(frozen=True)
class Gang:
    """A Job, or a PodGroup that belongs to no Job."""

    key: Key
    queue: str
    phase: str
    minimum: int
    pods: int
    placed: int  # bound and not ended
    running: int
    gpus: int
    reason: str  # why it waits, if it does


@dataclass(frozen=True)
class NodeUse:
    name: str
    gpus: int
    pods: int
    gpus_by_queue: Counter[str]


@dataclass(frozen=True)
class Snapshot:
    nodes: list[NodeUse]
    gangs: list[Gang]

    def gang(self, name: str) -> Gang | None:
        return next((gang for gang in self.gangs if gang.key.name == name), None)

    def gpus_of(self, queue: str) -> int:
        return sum(node.gpus_by_queue[queue] for node in self.nodes)


def take_snapshot(
    nodes: Iterable[JsonObject], jobs: Iterable[JsonObject], groups: Iterable[JsonObject], pods: Iterable[JsonObject]
) -> Snapshot:
    members: dict[Key, list[JsonObject]] = defaultdict(list)
    for pod in pods:
        metadata = pod["metadata"]
        members[Key(metadata["namespace"], metadata.get("annotations", {}).get(keys.GROUP_NAME, ""))].append(pod)

    gangs = []
    group_of_job = {}
    queue_of = {}
    for group in groups:
        queue_of[Key.of(group)] = _queue(group)
        if owner := _owning_job(group):
            group_of_job[owner] = group
        else:
            gangs.append(_group_gang(group, members[Key.of(group)]))
    for job in jobs:
        own = group_of_job.get(Key.of(job))
        gangs.append(_job_gang(job, own, members[Key.of(own)] if own else []))

    pod_counts: Counter[str] = Counter()
    gpus: dict[str, Counter[str]] = defaultdict(Counter)
    for group_key, group_pods in members.items():
        for pod in filter(_holds_node, group_pods):
            pod_counts[pod["spec"]["nodeName"]] += 1
            gpus[pod["spec"]["nodeName"]][queue_of.get(group_key, keys.DEFAULT_QUEUE)] += _gpus(pod)
    sizes = {node["metadata"]["name"]: value(node["status"].get("allocatable", {}).get(GPU, 0)) for node in nodes}
    in_number_order = sorted(sizes, key=lambda name: (len(name), name))
    return Snapshot([NodeUse(name, sizes[name], pod_counts[name], gpus[name]) for name in in_number_order], gangs)


def waiting_reason(group: JsonObject) -> str:
    status = group.get("status", {})
    if status.get("phase") in ("Running", "Completed"):
        return ""
    blocking = (each for each in status.get("conditions", ()) if each.get("type") == "Unschedulable")
    return next((str(each.get("message", "")) for each in blocking if each.get("status") == "True"), "")


def job_phase(job: JsonObject) -> str:
    return str(job.get("status", {}).get("state", {}).get("phase") or "Pending")


def _job_gang(job: JsonObject, group: JsonObject | None, pods: list[JsonObject]) -> Gang:
    reason = waiting_reason(group) if group else job.get("status", {}).get("state", {}).get("message", "")
    phase = job_phase(job)
    return _gang(job, phase, job["spec"].get("minAvailable", 0), pods, reason if phase == "Pending" else "")


def _group_gang(group: JsonObject, pods: list[JsonObject]) -> Gang:
    phase = group.get("status", {}).get("phase") or "Pending"
    return _gang(group, phase, group.get("spec", {}).get("minMember", 0), pods, waiting_reason(group))


def _gang(owner: JsonObject, phase: str, minimum: int, pods: list[JsonObject], reason: str) -> Gang:
    placed = list(filter(_holds_node, pods))
    return Gang(
        key=Key.of(owner),
        queue=_queue(owner),
        phase=phase,
        minimum=minimum,
        pods=len(pods),
        placed=len(placed),
        running=sum(pod["status"]["phase"] == "Running" for pod in pods),
        gpus=sum(map(_gpus, placed)),
        reason=reason,
    )


def _queue(owner: JsonObject) -> str:
    return str(owner.get("spec", {}).get("queue") or keys.DEFAULT_QUEUE)


def _owning_job(group: JsonObject) -> Key | None:
    for owner in group["metadata"].get("ownerReferences", ()):
        if (owner["apiVersion"], owner["kind"]) == (JOB.api_version, JOB.kind):
            return Key(group["metadata"]["namespace"], owner["name"])
    return None


def _holds_node(pod: JsonObject) -> bool:
    return "nodeName" in pod["spec"] and pod["status"]["phase"] not in ("Succeeded", "Failed")


def _gpus(pod: JsonObject) -> int:
    return pod_requests(pod["spec"]).get(GPU, 0) // _NANOS
