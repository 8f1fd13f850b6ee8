"""Which nodes a HyperNode's selectors pick. No selector is put to every node if that can be helped."""

from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

from pumice.api.name_patterns import Patterns
from pumice.api.selectors import LabelSelector
from pumice_scheduler.engine.facts.hypernodes import HyperNodeInfo

NodeLabels = Mapping[str, Mapping[str, str]]
"""By node name."""

_compiled = lru_cache(maxsize=1)(Patterns)


class Members:
    def __init__(self, hyper_nodes: Iterable[HyperNodeInfo], nodes: NodeLabels) -> None:
        self._nodes = nodes
        self._by_label: dict[str, dict[str, list[str]]] = {}
        patterns = _compiled(frozenset(pattern for each in hyper_nodes for pattern in each.patterns))
        self._by_pattern = patterns.search(nodes)
        self.pattern_faults: Mapping[str, str] = patterns.faults

    def of(self, hyper_node: HyperNodeInfo) -> set[str]:
        """Those that it selects itself, and that exist."""
        names = {name for name in hyper_node.names if name in self._nodes}
        for pattern in hyper_node.patterns:
            names.update(self._by_pattern.get(pattern, ()))
        for selector in hyper_node.selectors:
            names.update(name for name in self._shortlist(selector) if selector.matches(self._nodes[name]))
        return names

    def _shortlist(self, selector: LabelSelector) -> Collection[str]:
        wanted = [(each.key, each.values) for each in selector.match_expressions if each.operator == "In"]
        wanted += [(key, (value,)) for key, value in selector.match_labels.items()]
        options = [[self._by_value(key).get(value, []) for value in values] for key, values in wanted]
        if not options:
            return self._nodes
        return [name for names in min(options, key=lambda lists: sum(map(len, lists))) for name in names]

    def _by_value(self, key: str) -> dict[str, list[str]]:
        if key not in self._by_label:
            by_value = self._by_label[key] = {}
            for name, labels in self._nodes.items():
                if key in labels:
                    by_value.setdefault(labels[key], []).append(name)
        return self._by_label[key]
