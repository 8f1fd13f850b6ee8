"""A cluster for the real engine to schedule: manifests go in, its decisions are obeyed, and time moves on request."""

import itertools
from collections import Counter
from dataclasses import replace

import yaml

from pumice.api.objects import format_time
from pumice.api.podgroup import PodGroup
from pumice.api.queue import Queue
from pumice_sandbox import builders
from pumice_sandbox.builders import pod, pod_group, queue
from pumice_scheduler.engine.configuration import DEFAULT, parse_configuration
from pumice_scheduler.engine.decisions import Bind, Evict, GroupReport, PodReports, QueueReport
from pumice_scheduler.engine.engine import Engine
from pumice_scheduler.engine.inputs import BindFailed, GroupInfo, NodeInfo, PodInfo, Priorities, QueueInfo, Removed
from pumice_scheduler.engine.reporter import LONGEST_DELAY_SECONDS

__all__ = ["GPU", "World", "configuration", "gang", "node", "nodes", "pod", "pod_group", "queue"]

GPU = "nvidia.com/gpu"
START = 1_800_000_000.0
PRIORITIES = Priorities({"low": 10, "high": 100})

_READERS = {
    "Pod": PodInfo.of,
    "Node": NodeInfo.of,
    "PodGroup": lambda raw: GroupInfo.of(PodGroup.model_validate(raw)),
    "Queue": lambda raw: QueueInfo.of(Queue.model_validate(raw)),
}


def node(name, cpu=8, memory="32Gi", gpu=0, pods=110, labels=None, annotations=None, **spec):
    allocatable = {"cpu": str(cpu), "memory": memory, "pods": str(pods), GPU: str(gpu)}
    metadata = {"name": name, "labels": labels, "annotations": annotations}
    return {"kind": "Node", "metadata": metadata, "spec": spec, "status": {"allocatable": allocatable}}


def nodes(count, **fields):
    return [node(f"n{index}", **fields) for index in range(count)]


def gang(name, size, minimum=None, queue="default", group=None, **pod_fields):
    """A PodGroup and its pods, NAME-w-0 and so on."""
    members = [pod(f"{name}-w-{index}", name, **pod_fields) for index in range(size)]
    return [builders.pod_group(name, size if minimum is None else minimum, queue, **(group or {})), *members]


def configuration(actions=None, tiers=None, arguments=None, **action_arguments):
    """The default one, but for what is given. A tier lists names or whole entries; `arguments` are by plugin."""
    file = yaml.safe_load(DEFAULT)
    if tiers is not None:
        file["tiers"] = [{"plugins": [{"name": p} if isinstance(p, str) else p for p in tier]} for tier in tiers]
    for plugin in (plugin for tier in file["tiers"] for plugin in tier["plugins"]):
        if plugin["name"] in (arguments or {}):
            plugin["arguments"] = arguments[plugin["name"]]
    file["actions"] = actions or file["actions"]
    file["configurations"] = [{"name": name, "arguments": given} for name, given in action_arguments.items()]
    return parse_configuration(yaml.safe_dump(file).encode())


class World:
    def __init__(self, *objects, config=None, refuse=lambda pod_name: False):
        self.engine = Engine(config or configuration())
        self.now = START
        self.refuse = refuse
        self.objects = {}
        self.binds, self.evictions, self.faults = [], [], []
        self.groups, self.waits, self.queues = {}, {}, {}
        self.cycles = 0
        self._inbox = [PRIORITIES]
        self._serials = itertools.count()
        self.add(queue("default"), *objects)

    def add(self, *objects):
        """Takes manifests and lists of them. One with a known name is an update. Later ones are younger."""
        for raw in (raw for item in objects for raw in (item if isinstance(item, list) else [item])):
            serial = next(self._serials)
            known = self.objects.get((raw["kind"], raw["metadata"]["name"]))
            identity = {"uid": f"uid-{serial}", "creationTimestamp": format_time(START - 10**6 + serial)}
            info = _READERS[raw["kind"]]({**raw, "metadata": {**identity, **raw["metadata"]}})
            if known and hasattr(known, "uid"):
                info = replace(info, uid=known.uid, created=known.created)
            self._put(raw["kind"], raw["metadata"]["name"], info)
        return self

    def change_pod(self, name, **fields):
        self._put("Pod", name, replace(self.objects["Pod", name], **fields))
        return self

    def finish(self, *names, phase="Succeeded"):
        for name in names:
            self.change_pod(name, phase=phase)
        return self

    def remove(self, kind, *names):
        self._inbox += [Removed(self.objects.pop((kind, name))) for name in names]
        return self

    def tell(self, update):
        self._inbox.append(update)
        return self

    def step(self):
        """One cycle."""
        updates, self._inbox = self._inbox, []
        self.engine.apply(updates, self.now)
        decisions = []
        self.faults += self.engine.run_cycle(decisions.append).faults
        self.cycles += 1
        for decision in decisions:
            self._obey(decision)
        return self

    def run(self, seconds=LONGEST_DELAY_SECONDS):
        """Run every cycle that falls due in this time, which by default is enough for all reports."""
        end = self.now + seconds
        for _ in range(1000):
            deadline = self.now if self._inbox else self.engine.next_deadline()
            if deadline is None or deadline > end:
                self.now = end
                return self
            self.now = max(self.now, deadline)
            self.step()
        raise AssertionError("the engine does not come to rest")

    def pods(self, prefix=""):
        return {name: info for (kind, name), info in self.objects.items() if kind == "Pod" and name.startswith(prefix)}

    def placed(self, prefix=""):
        """The node of each unfinished pod that has one."""
        return {name: p.node for name, p in self.pods(prefix).items() if p.node and p.phase in ("Pending", "Running")}

    def running(self):
        """How many such pods each group has."""
        return dict(Counter(self.objects["Pod", name].group for name in self.placed()))

    def phase(self, group):
        return self.groups[group].phase

    def why(self, pod_name):
        wait = self.waits[pod_name]
        return f"{wait.code}: {wait.message}"

    def _put(self, kind, name, info):
        self.objects[kind, name] = info
        self._inbox.append(info)

    def _obey(self, decision):
        match decision:
            case Bind():
                self.binds.append([info.key.name for info, _ in decision.placements])
                for info, node_name in decision.placements:
                    if self.refuse(info.key.name):
                        self.tell(BindFailed(info.uid, node_name, "denied by a webhook"))
                    else:
                        self.change_pod(info.key.name, node=node_name, phase="Running")
                        self.waits.pop(info.key.name, None)
            case Evict():
                self.evictions.append(decision.pod.key.name)
                self.change_pod(decision.pod.key.name, deleting=True)
            case GroupReport():
                self.groups[decision.group.key.name] = decision
            case PodReports():
                self.waits |= {info.key.name: wait for info, wait in decision.waits}
            case QueueReport():
                self.queues[decision.name] = decision
