"""HyperNodes and nodes in, a tree of domains out. A faulty member is left out and named, and the rest is used.

Leaving a member out only makes a domain smaller, so pods that share a domain here share it as it was written.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pumice_scheduler.engine.facts.hypernodes import HyperNodeInfo
from pumice_scheduler.engine.network.members import Members, NodeLabels

MOST_LEVELS = 16
MISSING_MEMBER = "MissingMember"
_MOST_NAMES = 5
_LONGEST_CYCLE_SEARCH = 200


@dataclass(eq=False, slots=True)
class Domain:
    name: str
    tier: int
    tier_name: str = ""
    parent: "Domain | None" = field(default=None, repr=False)
    children: list["Domain"] = field(default_factory=list)
    """By name. Each is of a lower tier."""
    nodes: set[str] = field(default_factory=set)
    """All that exist, at any depth. Domains of separate fabrics may share nodes."""

    @property
    def own_nodes(self) -> set[str]:
        """Those that are in none of its children."""
        return self.nodes.difference(*(child.nodes for child in self.children))


class Fault(NamedTuple):
    hyper_node: str
    reason: str
    """One word, as for an event."""
    message: str


@dataclass(frozen=True, slots=True)
class Tree:
    top: Domain
    """It has no name, is one tier above the highest, and holds all nodes."""
    domains: Mapping[str, Domain]
    """One for each HyperNode, lowest tier first and then by name."""
    tiers_by_name: Mapping[str, int]
    faults: tuple[Fault, ...]


def build_tree(hyper_nodes: Iterable[HyperNodeInfo], nodes: NodeLabels) -> Tree:
    infos = {each.key.name: each for each in sorted(hyper_nodes, key=lambda each: (each.tier, each.key.name))}
    return _Builder(infos, nodes).build()


class _Builder:
    def __init__(self, infos: Mapping[str, HyperNodeInfo], nodes: NodeLabels) -> None:
        self._infos, self._nodes = infos, nodes
        self._members = Members(infos.values(), nodes)
        self._domains = {name: Domain(name, info.tier, info.tier_name) for name, info in infos.items()}
        self._levels = dict.fromkeys(self._domains.values(), 1)
        self._faults: dict[tuple[str, str], Fault] = {}
        self._roots_by_node: dict[str, list[Domain]] = {}
        """Domains that no HyperNode names, each under one of its nodes."""

    def build(self) -> Tree:
        named = {child for info in self._infos.values() for child in info.children}
        for domain in self._domains.values():
            info = self._infos[domain.name]
            selected = self._members.of(info)
            self._check_selectors(info)
            domain.nodes |= selected
            for child in info.children:
                self._take_child(domain, child)
            self._take_enclosed(domain, selected)
            if domain.nodes and domain.name not in named:
                self._roots_by_node.setdefault(min(domain.nodes), []).append(domain)
        top = Domain("", max((each.tier for each in self._domains.values()), default=0) + 1, nodes=set(self._nodes))
        for domain in sorted(self._domains.values(), key=lambda each: each.name):
            domain.parent = domain.parent or top
            domain.parent.children.append(domain)
        tiers_by_name = self._tiers_by_name()
        return Tree(top, self._domains, tiers_by_name, tuple(self._faults.values()))

    def _take_child(self, parent: Domain, name: str) -> None:
        if (child := self._domains.get(name)) is None:
            return
        if child.tier >= parent.tier:
            if cycle := self._path(name, parent.name):
                what = f"is in a cycle, {' -> '.join([parent.name, *cycle])}"
                self._note(parent.name, "Cycle", f"{what}, so its member {name} is ignored")
            else:
                what = f"is of tier {parent.tier} and its member {name} of tier {child.tier}, which is not lower"
                self._note(parent.name, "TierOrder", f"{what}, so that member is ignored")
        elif child.parent:
            what = f"has two parents, {child.parent.name} and {parent.name}"
            self._note(name, "TwoParents", f"{what}, and counts only in the first")
        elif self._levels[child] >= MOST_LEVELS:
            self._note(parent.name, "TooDeep", f"would have over {MOST_LEVELS} levels, so its member {name} is ignored")
        else:
            self._link(parent, child)

    def _take_enclosed(self, parent: Domain, selected: set[str]) -> None:
        """A spine that selects nodes itself is above the racks whose nodes it has, though it does not name them."""
        for name in selected if self._roots_by_node else ():
            for child in self._roots_by_node.get(name, ()):
                may_nest = child.parent is None and child.tier < parent.tier and self._levels[child] < MOST_LEVELS
                if may_nest and child.nodes <= parent.nodes:
                    self._link(parent, child)

    def _link(self, parent: Domain, child: Domain) -> None:
        child.parent = parent
        parent.nodes |= child.nodes
        self._levels[parent] = max(self._levels[parent], self._levels[child] + 1)

    def _path(self, start: str, goal: str) -> list[str] | None:
        """From member to member, as they were written."""
        paths = {start: [start]}
        line = [start]
        for looked_at, name in enumerate(line):
            if goal in paths or looked_at == _LONGEST_CYCLE_SEARCH:
                break
            for child in self._infos[name].children:
                if child not in paths and child in self._infos and (self._infos[child].children or child == goal):
                    paths[child] = [*paths[name], child]
                    line.append(child)
        return paths.get(goal)

    def _check_selectors(self, info: HyperNodeInfo) -> None:
        name = info.key.name
        missing = [f"HyperNode {each}" for each in info.children if each not in self._infos]
        missing += [f"node {each}" for each in info.names if each not in self._nodes]
        if missing:
            shown = ", ".join(missing[:_MOST_NAMES]) + (" and more" if len(missing) > _MOST_NAMES else "")
            self._note(name, MISSING_MEMBER, f"has {len(missing)} member(s) that do not exist: {shown}")
        for pattern in info.patterns:
            if cause := self._members.pattern_faults.get(pattern):
                self._note(name, "BadPattern", f"has a pattern that RE2 refuses, and that selects nothing: {cause}")
        if info.selects_children_loosely:
            self._note(name, "BadSelector", "has a member of type HyperNode without exactMatch, which selects nothing")

    def _tiers_by_name(self) -> dict[str, int]:
        tiers: dict[str, int] = {}
        for each in self._domains.values():
            if each.tier_name and (lowest := tiers.setdefault(each.tier_name, each.tier)) != each.tier:
                what = f"is of tier {each.tier}, but its tierName {each.tier_name} is also that of tier {lowest}"
                self._note(each.name, "AmbiguousTierName", f"{what}, so the name stands for tier {lowest}")
        return tiers

    def _note(self, name: str, reason: str, what: str) -> None:
        self._faults.setdefault((name, reason), Fault(name, reason, f"HyperNode {name} {what}"))
