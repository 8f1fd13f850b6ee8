from collections.abc import Iterable

import numpy as np

from pumice.api.selectors import Taint
from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.decisions import VolumeChoice
from pumice_scheduler.engine.inputs import NodeInfo
from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.nodes import Mask, Node, NodeView, Scores
from pumice_scheduler.engine.plugin import Plugin, Refusal
from pumice_scheduler.engine.reasons import Change, Code, Wait
from pumice_scheduler.engine.shapes import Feature, NodeRules, Shape
from pumice_scheduler.engine.state import ANY_NAMESPACE, State
from pumice_scheduler.engine.storage.uses import VolumeUse
from pumice_scheduler.plugins.volumes.rules import VolumeRules

_CORDON = Taint(key="node.kubernetes.io/unschedulable", effect="NoSchedule")
_NOT_EVALUATED = "which this release of Pumice does not evaluate"
_REPELLED = Wait(
    f"a pod on a node has a required anti-affinity to this pod, {_NOT_EVALUATED}", Code.UNSUPPORTED, Change.ROOM
)

# The reasons that depend on the node's own fields alone, in the order of the checks; 0 is none.
_CORDONED, _MISMATCHED, _TAINTED = 1, 2, 3
_REASONS = {
    _CORDONED: "node(s) were unschedulable",
    _MISMATCHED: "node(s) didn't match Pod's node affinity/selector",
    _TAINTED: "node(s) had untolerated taint(s)",
}


class Predicates(Plugin):
    """Kubernetes' own placement rules. A pod with one that is not evaluated here waits, so it is never misplaced."""

    def __init__(self, state: State, arguments: Arguments) -> None:
        super().__init__(state, arguments)

        def enabled(name: str) -> bool:
            return arguments.boolean(f"predicate.{name}Enable", True)

        self._checks_affinity = enabled("NodeAffinity")
        self._checks_taints = enabled("TaintToleration")
        self._checks_ports = enabled("NodePorts")
        self._volumes = VolumeRules(state, arguments)
        switched_on = {
            Feature.POD_AFFINITY: enabled("PodAffinity"),
            Feature.TOPOLOGY_SPREAD: enabled("PodTopologySpread"),
        }
        self._waits_for = {feature for feature in Feature if switched_on.get(feature, True)}
        arguments.no_effect("predicate.CacheEnable", "answers are always cached, and never stale")

    def pre_filter(self, task: Task) -> Wait | None:
        for feature in task.shape.features:
            if feature in self._waits_for:
                return Wait(f"the pod has {feature}, {_NOT_EVALUATED}", Code.UNSUPPORTED)
        if self.state.repelled and Feature.POD_AFFINITY in self._waits_for:
            for namespace in (ANY_NAMESPACE, task.info.key.namespace):
                if any(selector.matches(task.info.labels) for selector in self.state.repelled.get(namespace, ())):
                    return _REPELLED
        return None

    def filter(self, shape: Shape, nodes: NodeView) -> Iterable[Refusal]:
        faults = nodes.derived((self, shape.rules), lambda node: self._first_fault(shape.rules, node))
        if faults.any():
            yield from (Refusal(reason, faults == fault) for fault, reason in _REASONS.items())
        if self._checks_ports and shape.host_ports:
            taken = np.fromiter((_has_port_taken(node, shape) for node in nodes), np.bool_, len(nodes))
            yield Refusal("node(s) didn't have free ports for the requested pod ports", taken, resolvable=True)

    def volume_wait(self, volumes: VolumeUse) -> Wait | None:
        return self._volumes.wait(volumes)

    def spanning_filter(self, shape: Shape, nodes: NodeView) -> Iterable[Refusal]:
        return self._volumes.filter(shape.volumes, nodes) if shape.volumes else ()

    def choose_volumes(self, volumes: VolumeUse, node: Node) -> Iterable[VolumeChoice]:
        return self._volumes.choose(volumes, node)

    def relative_score(self, shape: Shape, nodes: NodeView, candidates: Mask) -> Scores | None:
        return self._volumes.score(shape.volumes, nodes) if shape.volumes else None

    def twins_interfere(self, shape: Shape) -> bool:
        if self._checks_ports and shape.host_ports:
            return True
        return shape.volumes is not None and self._volumes.twins_interfere(shape.volumes)

    def _first_fault(self, rules: NodeRules, node: NodeInfo) -> int:
        if node.cordoned and not rules.tolerate(_CORDON):
            return _CORDONED
        if self._checks_affinity and not rules.allow(node.name, node.labels):
            return _MISMATCHED
        excluding = (taint for taint in node.taints if taint.effect in ("NoSchedule", "NoExecute"))
        return _TAINTED if self._checks_taints and not all(map(rules.tolerate, excluding)) else 0


def _has_port_taken(node: Node | None, shape: Shape) -> bool:
    return node is not None and any(taken.clashes_with(port) for taken in node.ports for port in shape.host_ports)
