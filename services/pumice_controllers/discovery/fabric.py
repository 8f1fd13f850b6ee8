"""Turns cables between nodes and leaf switches into domains, for UFM and for RoCE. No I/O."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, NamedTuple

from pumice.api.fields import DNS_SUBDOMAIN
from pumice_controllers.discovery.plan import Domain, Finding, free_name
from pumice_controllers.discovery.settings import RoceSettings
from pumice_controllers.lldp.record import NEIGHBORS, Neighbor, parse_record
from pumice_controllers.nodes import NodeView
from pumice_controllers.wording import some

_LONGEST_NODE_NAME = 253
_LONGEST_SWITCH_NAME = 40


class Group(NamedTuple):
    switches: set[str]
    nodes: set[str]


def group_by_switches(cables: Iterable[tuple[str, str]]) -> list[Group]:
    """Cables are (node, switch). Switches that share a node form a group, as the rails of one rack do."""
    switches_of, nodes_of = defaultdict(set), defaultdict(set)
    for node, switch in cables:
        switches_of[node].add(switch)
        nodes_of[switch].add(node)
    groups = []
    for first in sorted(nodes_of):
        group, waiting = Group(set(), set()), [first]
        while waiting:
            switch = waiting.pop()
            for node in nodes_of.pop(switch, ()):
                group.switches.add(switch)
                group.nodes.add(node)
                waiting += switches_of.pop(node, ())
        if group.nodes:
            groups.append(group)
    return groups


def discover_ufm(ports: Any) -> Finding:
    """From the parsed reply of /ufmRest/resources/ports. Raises ValueError if it shows no topology."""
    if not isinstance(ports, list):
        raise ValueError("the reply is not a list of ports")
    cables, misnamed = [], set()
    for port in ports:
        if not isinstance(port, dict):
            raise ValueError("the reply lists something that is not a port")
        description, host, switch = (port.get(key) for key in ("description", "system_name", "peer_node_name"))
        if isinstance(description, str) and "Computer" in description and isinstance(switch, str) and switch:
            if isinstance(host, str) and len(host) <= _LONGEST_NODE_NAME and re.fullmatch(DNS_SUBDOMAIN, host.lower()):
                cables.append((host.lower(), switch))  # the kubelet lower-cases its host's name too
            else:
                misnamed.add(repr(host)[:60])
    if not cables:
        raise ValueError(f"none of the {len(ports)} ports in the reply connects a named computer to a switch")
    groups = group_by_switches(cables)
    leaves = [Domain(f"leaf-hn-{index}", 1, frozenset(group.nodes)) for index, group in enumerate(groups)]
    faults = [f"these computers are left out, since no node can be named so: {some(misnamed)}"] if misnamed else []
    return Finding([*leaves, Domain("spine-hn", 2, frozenset(leaf.name for leaf in leaves))], faults)


def discover_roce(settings: RoceSettings, nodes: Iterable[NodeView]) -> Finding:
    @cache
    def counts(interface: str) -> bool:
        return any(fnmatchcase(interface, pattern) for pattern in settings.interfaces)

    cables: list[tuple[str, str]] = []
    titles: dict[str, str] = {}
    unreadable = defaultdict(list)
    for node in sorted(nodes, key=lambda node: node.name):
        try:
            neighbors = parse_record(node.neighbors) if node.neighbors else []
        except ValueError as error:
            unreadable[str(error)].append(node.name)
            continue
        for neighbor in neighbors:
            if counts(neighbor.interface):
                cables.append((node.name, _identity(neighbor)))
                titles.setdefault(_identity(neighbor), neighbor.system_name or neighbor.chassis_id)
    faults = [f"{NEIGHBORS} is ignored on {some(names)}: {why}" for why, names in sorted(unreadable.items())[:5]]
    if not cables:
        interfaces = ", ".join(settings.interfaces)
        return Finding(None, [*faults, f"no node's {NEIGHBORS} names a switch on the interfaces {interfaces}"])
    leaves = _roce_leaves(group_by_switches(cables), titles)
    return Finding([*leaves, Domain("roce-spine", 2, frozenset(leaf.name for leaf in leaves), "spine")], faults)


def _identity(switch: Neighbor) -> str:
    """Switches often keep their maker's default name, so the chassis tells them apart."""
    return switch.chassis_id.lower() or switch.system_name


def _roce_leaves(groups: list[Group], titles: dict[str, str]) -> list[Domain]:
    """Each is named for its first switch, so that a new rack renames no other."""
    names = [f"roce-leaf-{min(_slug(titles[switch]) for switch in group.switches)}" for group in groups]
    uses = Counter(names)
    leaves = []
    for name, group in zip(names, groups, strict=True):
        if uses[name] > 1:
            name = free_name(f"{name}-", [min(group.switches)], uses)
            uses[name] = 1
        leaves.append(Domain(name, 1, frozenset(group.nodes), "leaf"))
    return leaves


def _slug(title: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", title[:_LONGEST_SWITCH_NAME].lower()).strip("-") or "switch"
