"""Tasks, nodes, jobs and queues as Volcano's protocol spells them. What Pumice does not keep is null or zero."""

import asyncio
from collections.abc import Iterable
from typing import Protocol

import orjson
from orjson import Fragment

from pumice.api import keys
from pumice.api.duration import parse_duration
from pumice.api.kinds import NODE, POD, POD_GROUP, QUEUE, Kind
from pumice.api.objects import JsonObject, Key, format_time
from pumice_scheduler.engine.inputs import NodeInfo, oversubscription
from pumice_scheduler.engine.queue_info import QueueInfo
from pumice_scheduler.engine.resources import CPU, MEMORY, PODS, Resources, Tally, add, excess
from pumice_scheduler.engine.samples import Load
from pumice_scheduler.engine.task_states import ACTIVE, TaskState
from pumice_scheduler.plugins.extender.portraits import ClusterPortrait, JobPortrait, NodePortrait, TaskPortrait

_STATUS = {
    TaskState.GATED: 1,
    TaskState.PENDING: 1,
    TaskState.ALLOCATED: 2,
    TaskState.PIPELINED: 4,
    TaskState.BINDING: 8,
    TaskState.BOUND: 16,
    TaskState.RUNNING: 32,
    TaskState.RELEASING: 64,
    TaskState.SUCCEEDED: 128,
    TaskState.FAILED: 256,
    TaskState.UNKNOWN: 512,
    TaskState.ABSENT: 512,
}
_NO_TIME = "0001-01-01T00:00:00Z"
_PERIOD = "10m"
_TASKS_AT_A_STRETCH = 200


class Objects(Protocol):
    async def whole(self, kind: Kind, key: Key, uid: str = "") -> Fragment: ...


def resource(amounts: Resources, most_pods: int = 0) -> JsonObject:
    scalars = {
        name: _number(amount if name == PODS else amount * 1000)
        for name, amount in amounts.items()
        if name not in (CPU, MEMORY)
    }
    return {
        "MilliCPU": _number(amounts.get(CPU, 0)),
        "Memory": _number(amounts.get(MEMORY, 0)),
        "ScalarResources": scalars or None,
        "MaxTaskNum": min(most_pods, 2**31),
    }


def _number(amount: int) -> float:
    return amount if abs(amount) < 2**53 else float(amount)


def _sum(tasks: Iterable[TaskPortrait]) -> Tally:
    total: Tally = {}
    for task in tasks:
        add(total, task.info.shape.requests)
    return total


def _text(body: JsonObject) -> Fragment:
    return Fragment(orjson.dumps(body))


class Bodies:
    """Lasts for one question, and spells each node once."""

    def __init__(self, objects: Objects) -> None:
        self.objects = objects
        self._nodes: dict[str, Fragment] = {}
        self._spelled = 0

    async def pod(self, task: TaskPortrait) -> Fragment:
        self._spelled += 1
        if not self._spelled % _TASKS_AT_A_STRETCH:
            await asyncio.sleep(0)  # the lease is renewed on this event loop
        return await self.objects.whole(POD, task.info.key, task.info.uid)

    async def task(self, task: TaskPortrait) -> Fragment:
        info, requests = task.info, resource(task.info.shape.requests)
        place = {"NodeName": task.node, "EvictionOccurred": False, "JobAllocatedHyperNode": ""}
        return _text(
            {
                "UID": info.uid,
                "Job": f"{info.key.namespace}/{info.group}" if info.group else "",
                "Name": info.key.name,
                "Namespace": info.key.namespace,
                "TaskRole": info.role,
                "Resreq": requests,
                "InitResreq": requests,
                **dict.fromkeys(("DRAResreq", "ResourceClaimKeys", "ResourceClaimDRAResreq", "LastTransaction")),
                **place,
                "Status": _STATUS[task.state],
                "Priority": info.priority,
                "VolumeReady": False,
                "Preemptable": info.hints.preemptable,
                "BestEffort": info.shape.best_effort,
                "HasRestartableInitContainer": any(container.is_sidecar for container in info.containers),
                "SchGated": bool(info.gates),
                "RevocableZone": "*" if info.hints.revocable else "",
                "NumaInfo": {"Policy": info.annotations.get("volcano.sh/numa-topology-policy", ""), "ResMap": {}},
                "Pod": await self.pod(task),
                "CustomBindErrHandlerSucceeded": False,
            }
        )

    async def node(self, node: NodePortrait) -> Fragment:
        if node.info.name not in self._nodes:
            self._nodes[node.info.name] = _text(await self._node(node))
        return self._nodes[node.info.name]

    async def _node(self, node: NodePortrait) -> JsonObject:
        info, used = node.info, _sum(task for task in node.tasks if task.state is not TaskState.PIPELINED)
        most_pods = info.allocatable.get(PODS, 0)
        idle = dict.fromkeys(info.allocatable, 0) | excess(info.allocatable, used)
        return {
            "Name": info.name,
            "Node": await self.objects.whole(NODE, Key("", info.name)),
            "State": {"Phase": 1, "Reason": ""},
            "Releasing": resource(_sum(task for task in node.tasks if task.state is TaskState.RELEASING)),
            "Pipelined": resource(_sum(task for task in node.tasks if task.state is TaskState.PIPELINED)),
            "Idle": resource(idle, most_pods),
            "Used": resource(used),
            "Allocatable": resource(info.allocatable, most_pods),
            "Capacity": resource(info.capacity, info.capacity.get(PODS, 0)),
            "OversubscriptionResource": resource(oversubscription(info.annotations)),
            "ResourceUsage": _usage(node.load),
            "Tasks": {str(task.info.key): await self.task(task) for task in node.tasks},
            "NumaInfo": None,
            "NumaChgFlag": 0,
            "NumaSchedulerInfo": None,
            "RevocableZone": info.labels.get(keys.REVOCABLE_ZONE, ""),
            "Others": {},
            "OversubscriptionNode": bool(keys.parse_bool(info.labels.get(keys.OVERSUBSCRIPTION, ""))),
            "OfflineJobEvicting": _is_evicting(info),
            "ImageStates": {},
            "Generation": 0,
            "BindGeneration": 0,
        }

    async def job(self, job: JobPortrait) -> Fragment:
        info, tasks = job.info, {task.info.uid: await self.task(task) for task in job.tasks}
        by_status: dict[str, dict[str, Fragment]] = {}
        for task in job.tasks:
            by_status.setdefault(str(_STATUS[task.state]), {})[task.info.uid] = tasks[task.info.uid]
        placed = (task for task in job.tasks if task.state in ACTIVE or task.state is TaskState.ALLOCATED)
        budget = info.hints.get(keys.JDB_MIN_AVAILABLE, ""), info.hints.get(keys.JDB_MAX_UNAVAILABLE, "")
        return _text(
            {
                "UID": str(info.key),
                "PgUID": info.uid,
                "Name": info.key.name,
                "Namespace": info.key.namespace,
                "Queue": info.queue,
                "Priority": job.priority,
                "MinAvailable": info.min_member,
                "WaitingTime": _waiting_time(info.hints),
                "JobFitErrors": "",
                "NodesFitErrors": {},
                "AllocatedHyperNode": "",
                **dict.fromkeys(("NetworkTopology", "SubJobs", "TaskToSubJob", "MinSubJobs")),
                "TaskStatusIndex": by_status,
                "Tasks": tasks,
                "TaskMinAvailable": info.role_minimums,
                "TaskMinAvailableTotal": sum(info.role_minimums.values()),
                "Allocated": resource(_sum(placed)),
                "TotalRequest": resource(_sum(job.tasks)),
                "CreationTimestamp": format_time(info.created),
                "PodGroup": await self.objects.whole(POD_GROUP, info.key, info.uid),
                "ScheduleStartTimestamp": None,
                "Preemptable": bool(info.preemptable),
                "RevocableZone": info.hints.get(keys.REVOCABLE_ZONE, ""),
                "Budget": dict(zip(("MinAvailable", "MaxUnavailable"), budget, strict=True)),
            }
        )

    async def queue(self, queue: QueueInfo) -> JsonObject:
        hierarchy, weights = queue.hierarchy
        names = {"UID": queue.name, "Name": queue.name, "Weight": queue.weight, "Weights": weights}
        return names | {"Hierarchy": hierarchy, "Queue": await self.objects.whole(QUEUE, Key("", queue.name))}

    async def cluster(self, cluster: ClusterPortrait) -> JsonObject:
        nodes = {node.info.name: await self.node(node) for node in cluster.nodes}
        revocable = (node.info.name for node in cluster.nodes if node.info.labels.get(keys.REVOCABLE_ZONE))
        namespaces = sorted({job.info.key.namespace for job in cluster.jobs})
        return {
            "Jobs": {str(job.info.key): await self.job(job) for job in cluster.jobs},
            "Nodes": nodes,
            "Queues": {queue.name: await self.queue(queue) for queue in cluster.queues},
            "NamespaceInfo": {name: {"Name": name, "QuotaStatus": {}} for name in namespaces},
            "RevocableNodes": {name: nodes[name] for name in revocable},
            "NodeList": None,
        }


def _usage(load: Load | None) -> JsonObject:
    if load is None:
        return {"MetricsTime": _NO_TIME, "CPUUsageAvg": None, "MEMUsageAvg": None}
    cpu, memory = ({_PERIOD: load.percent[name]} for name in (CPU, MEMORY))
    return {"MetricsTime": format_time(load.time), "CPUUsageAvg": cpu, "MEMUsageAvg": memory}


def _is_evicting(node: NodeInfo) -> bool:
    is_tainted = any(taint.key == keys.OFFLINE_JOB_EVICTING for taint in node.taints)
    return is_tainted or bool(keys.parse_bool(node.annotations.get(keys.OFFLINE_JOB_EVICTING, "")))


def _waiting_time(hints: dict[str, str]) -> int | None:
    try:
        seconds = parse_duration(hints.get(keys.SLA_WAITING_TIME) or hints.get(keys.BARE_SLA_WAITING_TIME, ""))
    except ValueError:
        return None
    return round(seconds * 1e9) if 0 < seconds < 2**33 else None
