"""The free room of each node, and which nodes a pod may use at all."""

from collections.abc import Collection, Iterable, Mapping
from enum import StrEnum
from typing import Self

from pumice.api.node_rules import CORDON, NodeRules
from pumice.api.resources import Amounts
from pumice_controllers.fit.views import BoundPod, FitNode, Need

_RULES_REMEMBERED = 256


class Bar(StrEnum):
    """Why a node is closed to a pod, however empty it is. The words follow a number of nodes."""

    NOT_READY = "not ready"
    CORDONED = "cordoned"
    MISMATCHED = "outside the pod's node selector or affinity"
    TAINTED = "with a taint that the pod does not tolerate"


def bar(node: FitNode, rules: NodeRules) -> Bar | None:
    if not node.ready:
        return Bar.NOT_READY
    if node.cordoned and not rules.tolerate(CORDON):
        return Bar.CORDONED
    if not rules.allow(node.name, node.labels):
        return Bar.MISMATCHED
    return Bar.TAINTED if node.taints and rules.excluded_by(node.taints) else None


def how_many(requests: Amounts, free: Mapping[str, int]) -> int:
    """How many pods with these requests the free amounts hold."""
    most = -1
    for name, amount in requests.items():
        if (count := free.get(name, 0) // amount) <= 0:
            return 0
        if most < 0 or count < most:
            most = count
    return most


class Room:
    """Build one for a pass, or keep one current by subscribing `node_changed` and `pod_changed` to two caches."""

    def __init__(self, nodes: Iterable[FitNode] = (), pods: Iterable[BoundPod] = ()) -> None:
        self.nodes: dict[str, FitNode] = {}
        # Also for nodes that are not known, since a pod can be seen before its node. The values are never changed
        # in place, so copies share them.
        self._free: dict[str, Amounts] = {}
        self._open: dict[NodeRules, list[str]] = {}
        for node in nodes:
            self.node_changed(None, None, node)
        for pod in pods:
            self.take(pod.node, pod.need)

    def node_changed(self, _: object, old: FitNode | None, new: FitNode | None) -> None:
        if not (node := new or old):
            return
        if known := self.nodes.pop(node.name, None):
            self._add(node.name, known.allocatable, -1)
        if new:
            self.nodes[node.name] = new
            self._add(node.name, new.allocatable, 1)
        if not (known and new and known._replace(allocatable=new.allocatable) == new):
            self._open = {}

    def pod_changed(self, _: object, old: BoundPod | None, new: BoundPod | None) -> None:
        if old:
            self.give(old.node, old.need)
        if new:
            self.take(new.node, new.need)

    def take(self, node: str, need: Need, count: int = 1) -> None:
        """Whether or not it fits."""
        self._add(node, need.requests, -count)

    def give(self, node: str, need: Need, count: int = 1) -> None:
        self._add(node, need.requests, count)

    def free(self, node: str) -> Mapping[str, int]:
        """A missing resource is 0. An overbooked one is negative."""
        return self._free.get(node, {})

    def holds(self, node: str, need: Need) -> int:
        """How many more such pods the node has room for, whether or not it is open to them."""
        return how_many(need.requests, self.free(node))

    def open_to(self, rules: NodeRules) -> list[str]:
        """The nodes that nothing bars, by name."""
        if (names := self._open.get(rules)) is None:
            if len(self._open) >= _RULES_REMEMBERED:
                del self._open[next(iter(self._open))]
            names = self._open[rules] = sorted(name for name, node in self.nodes.items() if not bar(node, rules))
        return names

    def copy(self) -> Self:
        """For trying things out. It costs two flat copies of a dictionary."""
        twin = type(self)()
        twin.nodes, twin._free, twin._open = dict(self.nodes), dict(self._free), self._open
        return twin

    def without(self, names: Collection[str]) -> Self:
        """A copy that lacks these nodes."""
        twin = self.copy()
        for name in names:
            twin.nodes.pop(name, None)
        if len(twin.nodes) < len(self.nodes):
            twin._open = {rules: [n for n in usable if n in twin.nodes] for rules, usable in self._open.items()}
        return twin

    def emptied(self) -> Self:
        """The same nodes without pods, to ask whether something could ever fit."""
        twin = self.copy()
        twin._free = {name: node.allocatable for name, node in self.nodes.items()}
        return twin

    def _add(self, node: str, amounts: Amounts, times: int) -> None:
        free = dict(self._free.get(node, ()))
        for name, amount in amounts.items():
            if total := free.get(name, 0) + amount * times:
                free[name] = total
            else:
                free.pop(name, None)
        if free:
            self._free[node] = free
        else:
            self._free.pop(node, None)
