"""Objects as Volcano v1.15.1 leaves them. None of Pumice's own code builds them, or they would prove nothing."""

import base64
import time
from collections import Counter
from dataclasses import dataclass

from e2e.support import eventually
from pumice.api import kinds
from pumice.api.objects import Key, format_time

NODE = "node-0"
FINALIZER = "example.com/hold"
GATE = "scheduling.volcano.sh/queue-allocation-gate"
PRIVATE_KEY = base64.b64encode(b"the key that the running pods have").decode()
AN_HOUR_AGO = format_time(time.time() - 3600)


@dataclass(frozen=True)
class Member:
    """A pod of a job."""

    phase: str = "Running"
    behind: int = 0
    """How far its version is below the job's."""
    doomed: bool = False
    """Volcano has marked and deleted it, and a finalizer keeps it terminating."""
    gates: tuple[str, ...] = ()
    counted_as: str = ""
    """Its phase when Volcano last counted, if it has changed since."""
    gone: bool = False
    """It was deleted after Volcano had stopped."""


RUNNING, PENDING, SUCCEEDED, FAILED = (Member(phase) for phase in ("Running", "Pending", "Succeeded", "Failed"))


def role(name, replicas, **fields):
    """A task with the webhook's defaults. Each of its pods asks for one CPU."""
    container = {"name": "main", "image": "busybox", "resources": {"requests": {"cpu": "1"}}}
    template = {"metadata": {}, "spec": {"restartPolicy": "Never", "containers": [container]}}
    return {"name": name, "replicas": replicas, "minAvailable": replicas, "maxRetry": 3, "template": template, **fields}


def job_spec(*tasks, **fields):
    gang = sum(task["minAvailable"] for task in tasks)
    return {
        "schedulerName": "volcano",
        "queue": "default",
        "maxRetry": 3,
        "minAvailable": gang,
        "tasks": tasks,
    } | fields


def named(name, owner=None, **metadata):
    """The metadata of an object in the default namespace."""
    return {
        "name": name,
        "namespace": "default",
        **({"ownerReferences": [reference(owner)]} if owner else {}),
        **metadata,
    }


def reference(owner):
    identity = {field: owner["metadata"][field] for field in ("name", "uid")}
    flags = {"controller": True, "blockOwnerDeletion": True}
    return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], **identity, **flags}


def pod_metadata(job, task, index, group, version=0, retries=0):
    name = job["metadata"]["name"]
    both = {"job-name": name, "task-spec": task["name"], "task-index": index, "queue-name": job["spec"]["queue"]}
    labels = both | {"job-namespace": "default"}
    if partitions := task.get("partitionPolicy"):
        labels["partition-id"] = index // partitions["partitionSize"]
    annotations = both | {"job-version": version, "job-retry-count": retries, "template-uid": f"{name}-{task['name']}"}
    labels, annotations = ({f"volcano.sh/{k}": str(v) for k, v in each.items()} for each in (labels, annotations))
    annotations["scheduling.k8s.io/group-name"] = group
    return named(f"{name}-{task['name']}-{index}", job, labels=labels, annotations=annotations)


def group_spec(spec):
    policies = [
        {
            "name": task["name"],
            "subGroupSize": task["partitionPolicy"]["partitionSize"],
            "minSubGroups": task["partitionPolicy"]["minPartitions"],
            "labelSelector": {"matchLabels": {"volcano.sh/task-spec": task["name"]}},
            "matchLabelKeys": ["volcano.sh/partition-id"],
        }
        for task in spec["tasks"]
        if "partitionPolicy" in task
    ]
    return {
        "minMember": spec["minAvailable"],
        "minTaskMember": {task["name"]: task["minAvailable"] for task in spec["tasks"]},
        "minResources": usage(spec["minAvailable"]),
        "queue": spec["queue"],
        **({"subGroupPolicy": policies} if policies else {}),
    }


def usage(pods):
    return dict.fromkeys(("cpu", "requests.cpu", "pods", "count/pods"), str(pods))


def group_status(phase):
    """The scheduler never removes a condition, so a group that had to wait has both."""
    waited = {"type": "Unschedulable", "reason": "NotEnoughResources", "message": "1/2 tasks in gang unschedulable"}
    placed = {"type": "Scheduled", "reason": "tasks in gang are ready to be scheduled"}
    common = {"status": "True", "transitionID": "a-cycle", "lastTransitionTime": AN_HOUR_AGO}
    return {"phase": phase, "conditions": [each | common for each in (waited, placed) if phase == "Running"]}


def plugin_objects(job):
    """What `svc` and `ssh` make, as (kind, name, content)."""
    name, plugins = job["metadata"]["name"], job["spec"].get("plugins", {})
    hosts = {t["name"]: [f"{name}-{t['name']}-{i}" for i in range(t["replicas"])] for t in job["spec"]["tasks"]}
    if "svc" in plugins:
        selector = {"volcano.sh/job-name": name, "volcano.sh/job-namespace": "default"}
        yield kinds.SERVICE, name, {"spec": {"clusterIP": "None", "selector": selector}}
        own = {"podSelector": {"matchLabels": selector}}
        yield kinds.NETWORK_POLICY, name, {"spec": {**own, "policyTypes": ["Ingress"], "ingress": [{"from": [own]}]}}
        data = {}
        for task, pods in hosts.items():
            full, stem = [f"{pod}.{name}" for pod in pods], f"VC_{task.upper()}"
            data |= {f"{task}.host": "\n".join(full), f"{stem}_HOSTS": ",".join(full), f"{stem}_NUM": str(len(full))}
        yield kinds.CONFIG_MAP, f"{name}-svc", {"data": data}
    if "ssh" in plugins:
        entries = (f"Host {pod}\n  HostName {pod}.{name}\n  Port 22\n" for pods in hosts.values() for pod in pods)
        config = "StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n" + "".join(entries)
        keys = dict.fromkeys(("id_rsa", "id_rsa.pub", "authorized_keys"), PRIVATE_KEY)
        yield kinds.SECRET, f"{name}-ssh", {"data": keys | {"config": base64.b64encode(config.encode()).decode()}}


def _counters(members):
    """A teardown counts only its victims, so pass no other pod for a job that is not Pending or Running."""
    by_task = {}
    for name, member in members.items():
        if not member.doomed:
            by_task.setdefault(name.rpartition("-")[0], Counter())[member.counted_as or member.phase] += 1
    totals = {phase.lower(): count for phase, count in sum(by_task.values(), Counter()).items()}
    terminating = sum(member.doomed for member in members.values())
    return totals | {"terminating": terminating, "taskStatusCount": {t: {"phase": c} for t, c in by_task.items()}}


class Volcano:
    """Writes under Volcano's field managers. The simulated kubelet of `NODE` gives the pods their statuses."""

    def __init__(self, cluster):
        self._cluster, self._client = cluster, cluster.client

    async def create(self, kind, metadata, **content):
        body = {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, **content}
        return await self._client.create(kind, body, query={"fieldManager": "vc-controller-manager"})

    async def set_status(self, kind, stored, status, manager="vc-controller-manager"):
        body, query = {"status": {field: value for field, value in status.items() if value}}, {"fieldManager": manager}
        await self._client.patch(kind, Key.of(stored), body, subresource="status", query=query)

    async def queue(self, name, state="Open", annotations=None, **spec):
        spec = {"weight": 1, "reclaimable": name != "root", **({} if name == "root" else {"parent": "root"}), **spec}
        stored = await self.create(kinds.QUEUE, {"name": name, "annotations": annotations}, spec=spec)
        await self.set_queue_state(name, state)
        status = {"allocated": {"cpu": "0", "memory": "0"}, "reservation": {"nodes": []}}
        await self.set_status(kinds.QUEUE, stored, status, "vc-scheduler")

    async def set_queue_state(self, name, state):
        """By server-side apply, and without force."""
        head = {"apiVersion": kinds.QUEUE.api_version, "kind": "Queue", "metadata": {"name": name}}
        await self._client.request(
            "PATCH",
            kinds.QUEUE.path("", name, "status"),
            head | {"status": {"state": state}},
            content_type="application/apply-patch+yaml",
            query={"fieldManager": "queue-controller"},
        )

    async def job(self, metadata, spec, phase, pods=None, *, group="Running", version=0, retries=0, old_name=False):
        """`pods` are Members by `<task>-<index>`. `group` is the PodGroup's phase; only a working job has one."""
        job, pods = await self.create(kinds.JOB, metadata, spec=spec), pods or {}
        group_name = metadata["name"] if old_name else f"{metadata['name']}-{job['metadata']['uid']}"
        working, resources = phase in ("Pending", "Running"), {}
        for volume in spec.get("volumes", ()):
            claim = volume["volumeClaimName"]
            await self.create(kinds.PERSISTENT_VOLUME_CLAIM, named(claim, job), spec=volume["volumeClaim"])
            resources[f"volume-pvc-{claim}"] = claim
        if working:
            for kind, name, content in plugin_objects(job):
                await self.create(kind, named(name, job), **content)
            resources |= {f"plugin-{name}": name for name in spec.get("plugins", ())}
            await self.create(
                kinds.POD_GROUP, named(group_name, job), spec=group_spec(spec), status=group_status(group)
            )
        for name, member in pods.items():
            if not member.gone:
                await self._pod(job, name, member, group_name, version, retries)
        history = dict.fromkeys(["Pending", *(["Running"] if phase != "Pending" else []), phase])
        status = _counters({name: member for name, member in pods.items() if working or member.doomed}) | {
            "state": {"phase": phase, "lastTransitionTime": AN_HOUR_AGO},
            "conditions": [{"status": each, "lastTransitionTime": AN_HOUR_AGO} for each in history],
            "minAvailable": spec["minAvailable"],
            "version": version,
            "retryCount": retries,
            "runningDuration": None if working else "1m30.5s",
            "controlledResources": resources,
        }
        await self.set_status(kinds.JOB, job, status)
        return job

    async def _pod(self, job, name, member, group, version, retries):
        task_name, _, index = name.rpartition("-")
        task = next(task for task in job["spec"]["tasks"] if task["name"] == task_name)
        metadata = pod_metadata(job, task, int(index), group, version - member.behind, retries)
        spec = task["template"]["spec"] | {"schedulerName": "volcano"}
        if member.phase != "Pending":
            spec["nodeName"] = NODE
        if member.gates:
            metadata["annotations"][GATE] = "true"
            spec["schedulingGates"] = [{"name": gate} for gate in member.gates]
        if member.doomed:
            metadata["annotations"]["volcano.sh/controller-out-of-sync"] = "true"
            metadata["finalizers"] = [FINALIZER]
        await self.create(kinds.POD, metadata, spec=spec)
        if member.phase in ("Succeeded", "Failed"):
            await self._cluster.exit_pod(metadata["name"], int(member.phase == "Failed"))
        await eventually(lambda: self._cluster.phase(kinds.POD, metadata["name"]), equals=member.phase)
        if member.doomed:
            await self._cluster.delete(kinds.POD, metadata["name"])

    async def adopt_and_bind(self, pod, owner, members):
        """Give a workload's pod its automatic group, and a node."""
        name = f"podgroup-{owner['metadata']['uid']}"
        if name not in await self._cluster.names(kinds.POD_GROUP):
            spec = {"minMember": members, "minResources": usage(members), "queue": "default"}
            await self.create(kinds.POD_GROUP, named(name, owner), spec=spec, status=group_status("Running"))
        await self._cluster.patch(kinds.POD, pod, {"metadata": {"annotations": {"scheduling.k8s.io/group-name": name}}})
        await self._cluster.bind(pod, NODE)
