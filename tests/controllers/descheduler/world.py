"""A cluster in memory, built from manifests, for the pure pass."""

import copy
from collections import Counter

import orjson

from pumice.api import keys
from pumice.api.objects import Key, format_time
from pumice.usage.readings import NodeUsage, PodUsage
from pumice_controllers.descheduler import views
from pumice_controllers.descheduler.deciding import decide, journal_after
from pumice_controllers.descheduler.journal import Journal
from pumice_controllers.descheduler.load_aware import Usage
from pumice_controllers.descheduler.owners import batch_job_view, vcjob_view
from pumice_controllers.descheduler.pods import pod_view
from pumice_controllers.descheduler.policy import parse_policy
from pumice_controllers.descheduler.snapshot import Snapshot
from pumice_sandbox import builders

GIB = 2**30
COOLDOWN = 1800
NO_NODES = {"reason": "Unschedulable", "message": "0/2 nodes are unavailable: 2 Insufficient nvidia.com/gpu."}
MARKS = {"thresholds": {"cpu": 30, "memory": 30}, "targetThresholds": {"cpu": 80, "memory": 85}}


def policy_text(top=None, **plugins):
    profile = {
        "name": "p",
        "pluginConfig": [{"name": name, "args": args} for name, args in plugins.items()],
        "plugins": {"balance": {"enabled": [name for name in plugins if name != "DefaultEvictor"]}},
    }
    head = {"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy"}
    return orjson.dumps({**head, "profiles": [profile], **(top or {})})


def owner(name, kind="ReplicaSet", api_version="apps/v1"):
    return {"apiVersion": api_version, "kind": kind, "name": name, "uid": f"uid-{name}", "controller": True}


class World:
    """Nodes have 10 cores and 100 GiB, so a core is 10% and a GiB is 1%."""

    def __init__(self):
        self.now = 1_000_000.0
        self.nodes, self.pods, self.journal = {}, {}, Journal()
        self.usage = Usage({}, {})
        self.facts = {name: {} for name in ("groups", "vcjobs", "batch_jobs", "priorities", "volumes")}
        self.facts |= {"budgets": [], "queues": {}}
        self.queue("default")

    def queue(self, name, status=None, annotations=None, **spec):
        raw = {"metadata": {"name": name, "annotations": annotations or {}}, "spec": spec, "status": status or {}}
        self.facts["queues"][name] = views.queue_view(raw)

    def node(self, name, cpu=None, memory=10, *, gpu=0, pods=110, labels=None, ready=True, reserved=0, **spec):
        """`cpu` and `memory` are what is measured, in percent."""
        capacity = {"cpu": 10, "memory": "100Gi", "pods": pods, "nvidia.com/gpu": gpu}
        conditions = [{"type": "Ready", "status": str(ready)}]
        status = {"capacity": capacity, "allocatable": capacity | {"cpu": 10 - reserved}, "conditions": conditions}
        metadata = {
            "name": name,
            "creationTimestamp": format_time(self.now),
            "labels": {"host": name, **(labels or {})},
        }
        self.nodes[name] = views.node_view({"metadata": metadata, "spec": spec, "status": status})
        if cpu is not None:
            self.usage.nodes[name] = NodeUsage(cpu / 100, memory / 100, self.now)

    def pod(self, name, node="", cores=None, gib=1, *, of=..., status=None, age=3600, **fields):
        """`cores` and `gib` are what is measured. By default it has a ReplicaSet of its own."""
        raw = builders.pod(name, **{"cpu": "100m", **fields}, nodeName=node)
        owners = [owner(name)] if of is ... else [of] if of else []
        created = format_time(self.now - age)
        raw["metadata"] |= {"uid": f"{name}@{created}", "creationTimestamp": created, "ownerReferences": owners}
        raw["status"] = status or {"phase": "Running" if node else "Pending"}
        self.pods[Key.of(raw)] = pod_view(raw)
        if cores is not None:
            self.usage.pods[Key.of(raw)] = PodUsage(cores * 1000, gib * GIB)

    def group(self, name, min_member, phase="Running", **spec):
        raw = builders.pod_group(name, min_member, **spec) | {"status": {"phase": phase}}
        raw["metadata"]["uid"] = f"group-{name}"
        self.facts["groups"][Key.of(raw)] = views.group_view(raw)

    def gang(self, name, min_member, nodes, cores=None, spec=None, **fields):
        self.group(name, min_member, **(spec or {}))
        for index, node in enumerate(nodes):
            self.pod(f"{name}-{index}", node, cores, group=name, **{"of": owner(name), **fields})

    def waiting(self, name, pods, condition=NO_NODES, spec=None, **fields):
        status = {"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", **condition}]}
        self.gang(name, pods, [""] * pods, spec={"phase": "Inqueue", **(spec or {})}, status=status, **fields)

    def vcjob(self, name, nodes, cores=2, task=None, phase="Running", **spec):
        raw = builders.job(name, builders.task("w", len(nodes), task), minAvailable=1, **spec)
        raw["metadata"]["uid"] = f"uid-{name}"
        self.facts["vcjobs"][Key.of(raw)] = vcjob_view(raw | {"status": {"state": {"phase": phase}}})
        of = owner(name, "Job", "batch.volcano.sh/v1alpha1")
        self.gang(name, 1, nodes, cores, of=of, annotations={keys.TASK_SPEC: "w"})

    def batch_job(self, name, nodes, **spec):
        self.facts["batch_jobs"][Key("default", name)] = batch_job_view(
            {"metadata": {"uid": f"uid-{name}"}, "spec": spec}
        )
        for index, node in enumerate(nodes):
            self.pod(f"{name}-{index}", node, 0.5, of=owner(name, "Job", "batch/v1"))

    def budget(self, name, allowed, labels, generation=1):
        metadata = {"namespace": "default", "name": name, "generation": generation}
        status = {"observedGeneration": 1, "disruptionsAllowed": allowed}
        raw = {"metadata": metadata, "spec": {"selector": {"matchLabels": labels}}, "status": status}
        self.facts["budgets"].append(views.budget_view(raw))

    def claim(self, name, on=None, mode="ReadWriteOnce"):
        """Returns a pod's `volumes`."""
        terms = [{"matchExpressions": [{"key": "host", "operator": "In", "values": on}]}]
        spec = {"accessModes": [mode]} | ({"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}} if on else {})
        self.facts["volumes"][Key("default", name)] = views.volume_view({"metadata": {}, "spec": spec})
        return [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]

    def decide(self, top=None, **plugins):
        snapshot = Snapshot(self.now, dict(self.nodes), list(self.pods.values()), **copy.copy(self.facts))
        return decide(snapshot, parse_policy(policy_text(top, **plugins)), self.journal, {"p": self.usage}, ["volcano"])

    def balance(self, top=None, evictor=None, **arguments):
        return self.decide(top, DefaultEvictor=evictor or {}, LoadAware=MARKS | arguments)

    def free(self, top=None, evictor=None, **arguments):
        return self.decide(top, DefaultEvictor=evictor or {}, FreeNodesForGangs=arguments)

    def carry_out(self, decision, landing=None, most=None):
        """Replacements run at once, and the measurements stay as they were. The journal goes through its text."""
        made = decision.moves[:most]
        self.journal = Journal.decode(journal_after(self.journal, decision, made, COOLDOWN).encode())
        self.wait(1)
        for move in made:
            pod, node = move.pod, landing or move.shift.target
            self.pods[pod.key] = pod._replace(node=node, created=self.now, uid=f"{pod.key.name}@{self.now}")

    def wait(self, seconds):
        self.now += seconds
        self.usage.nodes.update({name: each._replace(time=self.now) for name, each in self.usage.nodes.items()})

    def measure(self, **cpu):
        self.usage.nodes.update({name: NodeUsage(percent / 100, 0.1, self.now) for name, percent in cpu.items()})


def moved(decision):
    return {move.pod.key.name: move.shift.target for move in decision.moves}


def spared(decision):
    outcomes = (*decision.balances.values(), *decision.freeings.values())
    return {str(reason) for reason in sum((each.spared for each in outcomes), Counter())}
