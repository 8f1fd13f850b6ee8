"""Which nodes a HyperNode's selectors pick. No selector is put to every node if that can be helped."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any

from pumice.api.selectors import LabelSelector
from pumice_scheduler.engine.facts.hypernodes import HyperNodeInfo

NodeLabels = Mapping[str, Mapping[str, str]]
"""By node name."""

_PATTERN_BYTES = 2**17
_PATTERNS_PER_SET = 64


class Members:
    def __init__(self, hyper_nodes: Iterable[HyperNodeInfo], nodes: NodeLabels) -> None:
        self._nodes = nodes
        self._by_label: dict[str, dict[str, list[str]]] = {}
        patterns = _compiled(tuple(sorted({pattern for each in hyper_nodes for pattern in each.patterns})))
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


class _Patterns:
    """Many are searched in one pass, and a name is searched only when it is new."""

    def __init__(self, patterns: tuple[str, ...]) -> None:
        self.faults = {pattern: fault for pattern in patterns if (fault := _fault(pattern))}
        valid = [pattern for pattern in patterns if pattern not in self.faults]
        batches = (valid[start : start + _PATTERNS_PER_SET] for start in range(0, len(valid), _PATTERNS_PER_SET))
        self._sets = [(batch, _as_set(batch)) for batch in batches]
        self._found: dict[str, list[str]] = {}

    def search(self, names: Iterable[str]) -> Mapping[str, list[str]]:
        """By pattern, the names in which it is found."""
        known, by_pattern = self._found, defaultdict(list)
        found = {name: known[name] if name in known else self._found_in(name) for name in (names if self._sets else ())}
        for name, patterns in found.items():
            for pattern in patterns:
                by_pattern[pattern].append(name)
        self._found = found
        return by_pattern

    def _found_in(self, name: str) -> list[str]:
        return [batch[index] for batch, compiled in self._sets for index in compiled.Match(name) or ()]


_compiled = lru_cache(maxsize=1)(_Patterns)


def _re2(most_bytes: int) -> tuple[Any, Any]:
    import re2  # type: ignore[import-untyped]  # few clusters select by pattern

    options = re2.Options()
    options.log_errors, options.max_mem = False, most_bytes
    return re2, options


def _fault(pattern: str) -> str | None:
    re2, options = _re2(_PATTERN_BYTES)
    try:
        re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        return cause[:100]
    return None


def _as_set(patterns: list[str]) -> Any:
    re2, options = _re2(8 * _PATTERN_BYTES * (len(patterns) + 1))  # a limit: it takes only what it needs
    compiled = re2.Set.SearchSet(options)
    for pattern in patterns:
        compiled.Add(pattern)
    compiled.Compile()
    return compiled
