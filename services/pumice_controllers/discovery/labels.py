"""The source `label`: one HyperNode for each value of each label that stands for a tier. No I/O."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import pairwise
from typing import NamedTuple

from pumice_controllers.discovery.plan import Domain, Finding, free_name
from pumice_controllers.discovery.settings import DEFAULT_HIERARCHY, LABEL, Hierarchy, LabelSettings
from pumice_controllers.hypernode.census import own_nodes
from pumice_controllers.hypernode.members import NodeFinder, selected_labels
from pumice_controllers.hypernode.views import HyperNodeView
from pumice_controllers.nodes import NodeView


class _Place(NamedTuple):
    tier: int
    key: str
    value: str


def discover_labels(
    settings: LabelSettings, nodes: Collection[NodeView], stored: Mapping[str, HyperNodeView]
) -> Finding:
    own = [each for each in stored.values() if each.source == LABEL]
    if settings.implicit:
        spared = {each.name for each in own if not each.name.startswith(DEFAULT_HIERARCHY.prefix)}
        others = [each for each in stored.values() if each.source != LABEL or each.name in spared]
        nodes = _held_by_none(others, [node for node in nodes if DEFAULT_HIERARCHY.keys[0] in node.labels])
    else:
        skipped = tuple({each.prefix for each in settings.skipped} - {each.prefix for each in settings.hierarchies})
        spared = {each.name for each in own if each.name.startswith(skipped)}

    leaves: dict[_Place, set[str]] = defaultdict(set)
    branches: dict[_Place, set[_Place]] = defaultdict(set)
    prefixes: dict[_Place, list[str]] = defaultdict(list)
    for hierarchy in settings.hierarchies:
        for path, names in _paths(hierarchy, nodes).items():
            leaves[path[0]].update(names)
            for lower, upper in pairwise(path):
                branches[upper].add(lower)
            for place in path:
                if (prefix := f"{hierarchy.prefix}{place.tier}-") not in prefixes[place]:
                    prefixes[place].append(prefix)

    named = _names(prefixes, own, stored)
    members = leaves | {place: {named[child] for child in below} for place, below in branches.items()}
    domains = [
        Domain(named[place], place.tier, frozenset(names), place.key, {place.key: place.value})
        for place, names in members.items()
    ]
    return Finding(domains, spared=spared)


def deciding_labels(settings: LabelSettings, stored: Iterable[HyperNodeView]) -> set[str]:
    """The keys of the node labels on which the finding depends."""
    keys = {key for hierarchy in settings.hierarchies for key in hierarchy.keys}
    return keys | selected_labels(each.spec for each in stored) if settings.implicit else keys


def _held_by_none(hyper_nodes: list[HyperNodeView], nodes: list[NodeView]) -> list[NodeView]:
    if not nodes:
        return nodes
    finder = NodeFinder(nodes, (each.spec for each in hyper_nodes))
    held = {name for each in hyper_nodes for name in own_nodes(each.spec, finder)[0]}
    return [node for node in nodes if node.name not in held]


def _paths(hierarchy: Hierarchy, nodes: Iterable[NodeView]) -> dict[tuple[_Place, ...], list[str]]:
    """Nodes by their way up, which ends at their first missing label."""
    paths = defaultdict(list)
    for node in nodes:
        path = []
        for tier, key in enumerate(hierarchy.keys, 1):
            if not (value := node.labels.get(key)):
                break
            path.append(_Place(tier, key, value))
        if path:
            paths[tuple(path)].append(node.name)
    return paths


def _names(
    prefixes: Mapping[_Place, list[str]], own: Iterable[HyperNodeView], stored: Iterable[str]
) -> dict[_Place, str]:
    """A HyperNode that has the label and the prefix keeps its name."""
    by_label = defaultdict(list)
    for each in own:
        for label in each.labels.items():
            by_label[label].append(each.name)
    names: dict[_Place, str] = {}
    taken, used = set(stored), set[str]()
    for place, allowed in sorted(prefixes.items()):
        fitting = (name for name in by_label[place.key, place.value] if name.startswith(tuple(allowed)))
        name = min(set(fitting) - used, default="") or free_name(allowed[0], (place.key, place.value), taken)
        names[place] = name
        taken.add(name)
        used.add(name)
    return names
