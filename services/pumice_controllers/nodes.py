"""Nodes, cut down to what the HyperNode, sharding and colocation controllers read."""

from collections.abc import Iterable
from sys import intern
from typing import NamedTuple

from pumice.api.objects import JsonObject
from pumice.api.quantity import nanos
from pumice.api.resources import pod_requests
from pumice_controllers.colocation.views import ColocationFacts, colocation_facts
from pumice_controllers.lldp.record import NEIGHBORS


class NodeView(NamedTuple):
    name: str
    labels: dict[str, str]
    cpu: int = 0
    """Its capacity, in nanos."""
    neighbors: str = ""
    """Its LLDP record, as written."""
    colocation: ColocationFacts | None = None


def node_view(raw: JsonObject) -> NodeView:
    metadata = raw["metadata"]
    capacity = (raw.get("status") or {}).get("capacity") or {}
    return NodeView(
        name=metadata["name"],
        # Nodes have dozens of labels, and nearly all the same ones.
        labels={intern(key): intern(value) for key, value in (metadata.get("labels") or {}).items()},
        cpu=nanos(capacity.get("cpu", 0)),
        neighbors=(metadata.get("annotations") or {}).get(NEIGHBORS, ""),
        colocation=colocation_facts(raw),
    )


def differ_in(keys: Iterable[str], old: NodeView | None, new: NodeView | None) -> bool:
    """Whether one of these labels has come, gone or changed. Agents rewrite other labels all day."""
    before, after = (node.labels if node else {} for node in (old, new))
    return any(before.get(key) != after.get(key) for key in keys)


class CpuRequest(NamedTuple):
    node: str
    cpu: int


def cpu_request(raw: JsonObject) -> CpuRequest | None:
    """Of a pod that is bound and has not ended."""
    cpu = pod_requests(raw["spec"], raw.get("status")).get("cpu")
    return CpuRequest(intern(raw["spec"]["nodeName"]), cpu) if cpu else None
