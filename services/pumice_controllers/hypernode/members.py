"""Which nodes a HyperNode's own selectors pick."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from typing import NamedTuple

from pumice.api.hypernode import MemberSelector
from pumice.api.selectors import LabelSelector
from pumice_controllers.nodes import NodeView

_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
_PATTERN_BYTES = 2**20


class _Matches(NamedTuple):
    search: Callable[[str], object]
    names: frozenset[str]


class NodeFinder:
    """Answers for one set of nodes. Given its predecessor, it tries a known pattern only on the nodes that are new."""

    def __init__(self, nodes: Iterable[NodeView], predecessor: "NodeFinder | None" = None) -> None:
        self.nodes = {node.name: node for node in nodes}
        self._matches: dict[str, _Matches] = {}
        self._earlier: dict[str, _Matches] = predecessor._matches if predecessor else {}
        self._new: Collection[str] = self.nodes.keys() - predecessor.nodes.keys() if predecessor else ()

    def select(self, selector: MemberSelector) -> Collection[str]:
        """The names of nodes that exist. Raises ValueError, which says why the selector cannot be used."""
        if selector.exact_match:
            return [name] if (name := selector.exact_match.name) in self.nodes else []
        if selector.regex_match:
            return self._by_pattern(selector.regex_match.pattern)
        if selector.label_match:
            return self._by_labels(selector.label_match)
        raise ValueError("it has no selector")

    def _by_pattern(self, pattern: str) -> frozenset[str]:
        if pattern not in self._matches:
            if earlier := self._earlier.get(pattern):
                search = earlier.search
                names = [*filter(self.nodes.__contains__, earlier.names), *filter(search, self._new)]
            else:
                search = _compile(pattern)
                names = list(filter(search, self.nodes))
            self._matches[pattern] = _Matches(search, frozenset(names))
        return self._matches[pattern].names

    def _by_labels(self, selector: LabelSelector) -> list[str]:
        if not selector.match_labels and not selector.match_expressions:
            raise ValueError("an empty labelMatch selects nothing")
        for requirement in selector.match_expressions:
            if requirement.operator not in _OPERATORS:
                raise ValueError(f"the operator {requirement.operator[:40]!r} is none of {', '.join(_OPERATORS)}")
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


def _compile(pattern: str) -> Callable[[str], object]:
    import re2  # type: ignore[import-untyped]  # few clusters have HyperNodes

    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, True, _PATTERN_BYTES
    try:
        compiled = re2.compile(pattern.encode(), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        raise ValueError(f"the pattern is invalid: {cause[:200]} (the syntax is RE2's)") from None
    return lambda name: compiled.search(name.encode())
