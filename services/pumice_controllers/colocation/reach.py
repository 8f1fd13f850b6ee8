"""Works out on which nodes and pods a configuration is in force, and why not on the others. No I/O."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from pumice.api import keys
from pumice.api.colocation import AGENT_CONDITION
from pumice.api.colocation_config_map import AgentConfig
from pumice.api.colocation_merge import Layer, Merged, allows_oversubscription, is_honoured, merge, nodes_entry
from pumice.api.objects import Key
from pumice_controllers.colocation.pods import PodBook
from pumice_controllers.colocation.views import ColocationFacts
from pumice_controllers.nodes import NodeView
from pumice_controllers.wording import some

APPLIED, UNREADABLE = "Applied", "Unreadable"

_NEED_OVERSUBSCRIPTION = {"overSubscriptionConfig", "evictingConfig", "cpuThrottlingConfig", "interferenceConfig"}
_NO_LABEL = "NoLabelledNode"
_GRAVEST_FIRST = ("Invalid", "NoAgent", "Overridden", _NO_LABEL)
_CAUSES_SHOWN = 4


class Reach(NamedTuple):
    """How one of a configuration's two parts fares."""

    reason: str
    message: str
    nodes: frozenset[str] = frozenset()
    pods: int = 0


class _Alike(NamedTuple):
    names: list[str]
    merged: Merged
    facts: ColocationFacts


class NodeCensus:
    """Merges once for each set of labelled nodes that get the same result."""

    def __init__(
        self,
        config: AgentConfig,
        layers: Sequence[Layer],
        namespaces: Collection[str],
        nodes: Iterable[NodeView],
        now: float,
    ) -> None:
        self._namespaces = namespaces
        self.holds_until = math.inf
        """When the first agent would have been silent for too long."""
        groups: dict[object, _Alike] = {}
        for node in nodes:
            if node.colocation:
                if (facts := node.colocation.at(now)).has_agent:
                    self.holds_until = min(self.holds_until, node.colocation.lapses)
                likeness = nodes_entry(config, node.labels), allows_oversubscription(node.labels), facts
                if likeness not in groups:
                    merged = merge(config, layers, namespaces, node.labels, dict(facts.annotations))
                    groups[likeness] = _Alike([], merged, facts)
                groups[likeness].names.append(node.name)
        self._groups = list(groups.values())
        self._anywhere = merge(AgentConfig(config.global_values), layers, namespaces, {}, {})
        self.reaches = {layer.key: self._reach(layer) for layer in layers if layer.values}
        self.applying_memory_qos = frozenset(
            name
            for names, merged, facts in self._groups
            if facts.has_agent and merged.settings and merged.settings.memory_qos_v2_config.enable
            for name in names
        )

    def _reach(self, layer: Layer) -> Reach:
        if not is_honoured(layer.key, self._namespaces):
            honoured = some(self._namespaces)
            return Reach(
                "NamespaceNotHonoured",
                f"node settings are taken only from the namespaces {honoured} (--colocation-namespaces)",
            )
        if not self._groups:
            if fault := self._anywhere.rejected.get(layer.key):
                return Reach("Invalid", f"in force on 0 nodes: invalid when merged, as {fault}")
            labels = f"{keys.COLOCATION}=true or {keys.OVERSUBSCRIPTION}=true"
            return Reach(_NO_LABEL, f"in force on 0 nodes: no node has the label {labels}")
        by_cause: dict[tuple[str, str] | None, list[str]] = defaultdict(list)
        for group in self._groups:
            by_cause[_hindrance(layer, group)] += group.names
        total = sum(map(len, by_cause.values()))
        causes = sorted(filter(None, by_cause), key=lambda cause: (_GRAVEST_FIRST.index(cause[0]), cause[1]))
        nodes = frozenset(by_cause[None])
        clauses = [f"in force on {len(nodes)} of {counted(total, 'labelled node')}"]
        clauses += [
            f"on {len(by_cause[cause])} ({some(by_cause[cause])}) {cause[1]}" for cause in causes[:_CAUSES_SHOWN]
        ]
        clauses += _reservations(layer, [group for group in self._groups if group.names[0] in nodes])
        return Reach(APPLIED if nodes else causes[0][0], "; ".join(clauses), nodes)


def _hindrance(layer: Layer, group: _Alike) -> tuple[str, str] | None:
    merged = group.merged
    if merged.settings is None:
        return "Invalid", f"the agent's ConfigMap is invalid, as {merged.fault}"
    if fault := merged.rejected.get(layer.key):
        return "Invalid", f"it is invalid when merged, as {fault}"
    fields = [each for each in layer.values if merged.oversubscription_allowed or each[0] not in _NEED_OVERSUBSCRIPTION]
    if not fields:
        return _NO_LABEL, f"its blocks need the label {keys.OVERSUBSCRIPTION}=true"
    if layer.key not in (origins := {merged.origins[field] for field in fields}):
        return "Overridden", f"every field is overridden by {some(map(str, origins))}"
    return None if group.facts.has_agent else ("NoAgent", "no agent is running")


def _reservations(layer: Layer, reached: Sequence[_Alike]) -> Iterator[str]:
    blocks = {block for block, _ in layer.values} & _NEED_OVERSUBSCRIPTION
    if blocks and (count := sum(len(group.names) for group in reached if not group.merged.oversubscription_allowed)):
        yield f"on {count} it is without {some(blocks)}, for want of the label {keys.OVERSUBSCRIPTION}=true"
    if troubled := [name for group in reached if group.facts.complaint for name in group.names]:
        complaints = some({group.facts.complaint for group in reached} - {""})
        yield f"on {len(troubled)} ({some(troubled)}) the node's condition {AGENT_CONDITION} says {complaints}"


def pod_reach(key: Key, book: PodBook, applying: frozenset[str]) -> Reach:
    """`applying` are the nodes whose agent acts on the pods' annotations."""
    selected, won, carried = book.selected[key], book.won[key], book.carried[key]
    if not selected:
        return Reach("NoMatchingPod", f"set on 0 pods: the selector matches none in the namespace {key.namespace}")
    pods, hosts = carried.total(), carried.keys() - {""}
    clauses = [f"set on {pods} of {counted(selected, 'selected pod')}"]
    if won < selected:
        clauses.append(f"a newer object selects {selected - won}")
    if pods < won:
        clauses.append(f"{won - pods} could not be annotated yet")
    if any(rule.key == key and rule.drops_high_ratio for rule in book.rules):
        clauses.append("highRatio 0 counts as 100, which does not throttle")
    if hosts:
        clauses.append(
            f"an agent has memoryQosV2Config on for {len(applying & hosts)} of their {counted(len(hosts), 'node')}"
        )
    return Reach(APPLIED if pods else "Pending" if won else "Overridden", "; ".join(clauses), applying & hosts, pods)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
