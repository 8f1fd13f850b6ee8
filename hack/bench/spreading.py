"""The placement rules of the `spread` workload, and the check that they were kept."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from pumice.api.objects import JsonObject

ZONE = "topology.kubernetes.io/zone"
_ZONES = ("a", "b", "c")


def zone_of(node: str) -> str:
    return _ZONES[int(node.removeprefix("node-")) % len(_ZONES)]


def spread_out(gang: str) -> JsonObject:
    """The fields of a gang's pods."""
    members = {"labelSelector": {"matchLabels": {"gang": gang}}}
    apart = {**members, "topologyKey": "kubernetes.io/hostname"}
    evenly = {**members, "topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    return {
        "labels": {"gang": gang},
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}},
        "topologySpreadConstraints": [evenly],
    }


def broken_rules(gang_of: Mapping[str, str], node_of: Mapping[str, str]) -> Iterator[str]:
    nodes_by_gang: defaultdict[str, list[str]] = defaultdict(list)
    for pod, gang in gang_of.items():
        nodes_by_gang[gang].append(node_of[pod])
    for gang, nodes in nodes_by_gang.items():
        [(node, count)] = Counter(nodes).most_common(1)
        if count > 1:
            yield f"{gang} has {count} pods on {node}"
        by_zone = [sum(zone_of(node) == zone for node in nodes) for zone in _ZONES]
        if max(by_zone) - min(by_zone) > 1:
            yield f"{gang} has {by_zone} pods in the zones"
