"""Pumice's engine, told of the API server's objects through the scheduler's own projections."""

from collections import defaultdict
from typing import NamedTuple

from pumice.api import kinds
from pumice.api.keys import DEFAULT_QUEUE
from pumice.api.objects import Key
from pumice.api.queue import Queue
from pumice_sandbox.builders import pod_group, queue
from pumice_sandbox.control_plane import KUBE_SCHEDULER_NAME
from pumice_scheduler.engine.decisions import Bind
from pumice_scheduler.engine.engine import Engine
from pumice_scheduler.engine.facts.kinds import FACTS
from pumice_scheduler.engine.inputs import Removed
from pumice_scheduler.engine.queue_info import QueueInfo
from pumice_scheduler.engine.storage import inputs as storage
from pumice_scheduler.shell.caches import Scope
from tests.scheduler.world import START, configuration

_SCOPE = Scope([KUBE_SCHEDULER_NAME], DEFAULT_QUEUE, ())
PROJECTIONS = {
    **{fact.kind: fact.of for fact in FACTS if not fact.kind.group.endswith("volcano.sh")},
    kinds.STORAGE_CLASS: storage.ClassInfo.of,
    kinds.CSI_NODE: storage.CsiNodeInfo.of,
    kinds.CSI_DRIVER: storage.DriverInfo.of,
    kinds.CSI_STORAGE_CAPACITY: storage.CapacityInfo.of,
    kinds.PERSISTENT_VOLUME: storage.VolumeInfo.of,
    kinds.PERSISTENT_VOLUME_CLAIM: storage.ClaimInfo.of,
    kinds.NODE: lambda raw: _SCOPE.node(raw).info,
    kinds.POD: lambda raw: _SCOPE.pod(raw).info,
}


class Filtering(NamedTuple):
    """What Pumice's filters say of one pod."""

    reasons: dict[str, list[str]]
    """For every node, all that rules it out."""

    @property
    def feasible(self):
        return frozenset(node for node, reasons in self.reasons.items() if not reasons)


class Mirror:
    def __init__(self):
        # No plugin that shares the cluster out: only the nodes may refuse a pod.
        self._engine = Engine(configuration(tiers=[["gang"], ["predicates", "nodeorder"]]))
        self._infos = defaultdict(dict)
        self.objects = defaultdict(dict)
        """What it has been told, by kind and key."""
        default_queue = QueueInfo.of(Queue.model_validate(queue(DEFAULT_QUEUE)))
        self._engine.apply([storage.StorageSettings(checks_capacity=True), default_queue], START)
        self._cycle = self._engine.run_cycle(lambda _: None)

    def put(self, kind, raw):
        key, info = Key.of(raw), PROJECTIONS[kind](raw)
        self.objects[kind][key] = raw
        if info != self._infos[kind].get(key):
            self._infos[kind][key] = info
            self._engine.apply([info], START)

    def remove(self, kind, key):
        del self.objects[kind][key]
        if info := self._infos[kind].pop(key, None):
            self._engine.apply([Removed(info)], START)

    def catch_up(self, cluster):
        for kind, objects in cluster.items():
            for key in sorted(self.objects[kind].keys() - objects.keys()):
                self.remove(kind, key)
            for key, raw in objects.items():
                if raw != self.objects[kind].get(key):
                    self.put(kind, raw)

    def filtering(self, pod):
        """For a pod that waits. The room of terminating pods is not free yet."""
        self.put(kinds.POD, pod)
        state, policy = self._engine.state, self._cycle.policy
        task = state.tasks[pod["metadata"]["uid"]]
        state.nodes.sync()
        shape, nodes = task.shape, state.nodes.view()
        claims = shape.volumes.claims if shape.volumes else ()
        waits = policy.pre_filter(task), *(policy.volume_wait(shape.volumes._replace(claims=(c,))) for c in claims)
        refusals = [
            *((wait.message, state.nodes.present) for wait in waits if wait),
            *((f"Insufficient {name}", nodes.idle(name) < amount) for name, amount in shape.requests.items()),
            *(refusal[:2] for refusal in policy.filter(shape.local or shape, nodes)),
            *(refusal[:2] for refusal in policy.spanning_filter(shape, nodes)),
        ]
        present = (node for node in state.nodes.by_name.values() if node.info)
        return Filtering({node.name: [why for why, refused in refusals if refused[node.row]] for node in present})

    def admit(self, pod):
        """Give a pod the PodGroup that it names."""
        self._engine.apply([_group_of(pod)], START)

    def schedule(self, pod):
        """Run a real cycle, and forget the pod and its group again. Returns the node that it was given."""
        decisions = []
        self._cycle = self._engine.run_cycle(decisions.append)
        for _, error in self._cycle.faults:
            raise error
        self.remove(kinds.POD, Key.of(pod))
        self._engine.apply([Removed(_group_of(pod))], START)
        return next((bind.placements[0][1] for bind in decisions if isinstance(bind, Bind)), None)


def _group_of(pod):
    namespace, name = Key.of(pod)
    return _SCOPE.group(pod_group(name, 1, namespace=namespace)).info
