"""Which nodes a HyperNode's own selectors pick."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property

from pumice.api.hypernode import HyperNodeSpec, MemberSelector
from pumice.api.name_patterns import Patterns
from pumice.api.selectors import LabelSelector
from pumice_controllers.nodes import NodeView


def selected_labels(specs: Iterable[HyperNodeSpec]) -> set[str]:
    """The keys of the node labels that decide who is a member."""
    selectors = [labels for spec in specs for member in spec.members if (labels := member.selector.label_match)]
    keys = {key for selector in selectors for key in selector.match_labels}
    return keys.union(each.key for selector in selectors for each in selector.match_expressions)


class NodeFinder:
    """Answers for one set of nodes. It keeps of its predecessor what the patterns have found, if they are the same."""

    def __init__(
        self, nodes: Iterable[NodeView], specs: Iterable[HyperNodeSpec], predecessor: "NodeFinder | None" = None
    ) -> None:
        self.nodes = {node.name: node for node in nodes}
        selectors = (member.selector for spec in specs for member in spec.members)
        texts = frozenset(selector.regex_match.pattern for selector in selectors if selector.regex_match)
        known = predecessor._patterns if predecessor else None
        self._patterns: Patterns = known if known and known.texts == texts else Patterns(texts)
        self._by_pattern = self._patterns.search(self.nodes)

    def select(self, selector: MemberSelector) -> Collection[str]:
        """The names of nodes that exist. Raises ValueError, which says why a pattern is invalid."""
        if selector.exact_match:
            return [name] if (name := selector.exact_match.name) in self.nodes else []
        if selector.regex_match:
            if fault := self._patterns.faults.get(selector.regex_match.pattern):
                raise ValueError(f"the pattern is invalid: {fault} (the syntax is RE2's)")
            return self._by_pattern.get(selector.regex_match.pattern, ())
        return self._by_labels(selector.label_match) if selector.label_match else []

    def _by_labels(self, selector: LabelSelector) -> list[str]:
        demands: list[tuple[str, Iterable[str]]] = [(key, [value]) for key, value in selector.match_labels.items()]
        demands += [(each.key, set(each.values)) for each in selector.match_expressions if each.operator == "In"]
        # Only the nodes that meet the rarest demand are examined.
        choices = [[self._by_label.get((key, value), []) for value in values] for key, values in demands]
        rarest = min(choices, key=lambda groups: sum(map(len, groups)), default=[self.nodes.values()])
        return [node.name for group in rarest for node in group if selector.matches(node.labels)]

    @cached_property
    def _by_label(self) -> dict[tuple[str, str], Collection[NodeView]]:
        index = defaultdict(list)
        for node in self.nodes.values():
            for label in node.labels.items():
                index[label].append(node)
        return dict(index)
