"""What placement needs to know of a pod. Pods that are alike share one Shape, so work on it is done once."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import orjson

from pumice.api.node_rules import NodeRules, node_rules
from pumice.api.objects import JsonObject
from pumice.api.resources import pod_requests
from pumice_scheduler.engine.containers import Container, containers_of
from pumice_scheduler.engine.features import Feature, features_of, is_of_cards_alone
from pumice_scheduler.engine.neighbours.selections import Selection
from pumice_scheduler.engine.neighbours.ties import Demands
from pumice_scheduler.engine.resources import CPU, MEMORY, PODS, Resources, from_nanos, without_zeros
from pumice_scheduler.engine.storage.uses import VolumeUse, volume_use

# Scoring counts a container without a request as a small one, so that such pods do not all pile onto one node.
NOMINAL_CPU, NOMINAL_MEMORY = "nominal cpu", "nominal memory"
_NOMINAL_REQUESTS = {CPU: "100m", MEMORY: "200Mi"}

_ANY_ADDRESS = "0.0.0.0"


class HostPort(NamedTuple):
    protocol: str
    port: int
    address: str

    def clashes_with(self, other: "HostPort") -> bool:
        same_address = self.address == other.address or _ANY_ADDRESS in (self.address, other.address)
        return self.port == other.port and self.protocol == other.protocol and same_address


class Spanning:
    """The base of a trait that a `spanning_filter` reads. Cached filters and scores do not see it."""

    __slots__ = ()


Traits = tuple[tuple[Hashable, Hashable], ...]
"""By plugin, what else than the pod's spec its filters and scores depend on."""


@dataclass(frozen=True, eq=False)
class Shape:
    """Interned, so compared by identity."""

    requests: Resources
    """Includes `pods`: 1."""
    footprint: Resources
    """What the pod adds to its node: its requests and its nominal cpu and memory."""
    rules: NodeRules
    host_ports: tuple[HostPort, ...]
    features: tuple[Feature, ...]
    volumes: VolumeUse | None = None
    demands: Demands | None = None
    selected_by: frozenset[Selection] = frozenset()
    """What it takes of a waiting pod's namespace and labels: the selections of required rules that have the pod."""
    local: "Shape | None" = None
    """Set if it has rules that span nodes: the same shape without them, whose cached ranking it shares."""
    traits: Traits = ()

    def trait(self, plugin: Hashable) -> Any:
        """What the plugin's `traits` gave for the pod."""
        return next((trait for owner, trait in self.traits if owner is plugin), None)

    @property
    def best_effort(self) -> bool:
        return len(self.requests) == 1


_shapes: WeakValueDictionary[object, Shape] = WeakValueDictionary()


def shape_of(metadata: JsonObject, spec: JsonObject, status: JsonObject, demands: Demands | None) -> Shape:
    return shape_and_containers(metadata, spec, status, demands)[0]


def shape_and_containers(
    metadata: JsonObject, spec: JsonObject, status: JsonObject, demands: Demands | None
) -> tuple[Shape, tuple[Container, ...]]:
    """Runs for every pod event, so it only picks out what matters; the text of that keys a cache of the real work."""
    essence = {
        "containers": [_container_essence(container) for container in spec["containers"]],
        "initContainers": [_container_essence(container) for container in spec.get("initContainers") or ()],
        "resources": spec.get("resources"),
        "overhead": spec.get("overhead"),
        "hostNetwork": spec.get("hostNetwork"),
        "nodeSelector": spec.get("nodeSelector"),
        "nodeAffinity": (spec.get("affinity") or {}).get("nodeAffinity"),
        "tolerations": spec.get("tolerations"),
        "resourceClaims": bool(spec.get("resourceClaims")),
    }
    shape, containers = _read_essence(orjson.dumps([essence, _resize_essence(status)]))
    if (volumes := volume_use(metadata, spec)) is None and demands is None:
        return shape, containers
    key = shape, volumes, demands
    whole = _shapes.get(key) or _shapes.setdefault(key, replace(shape, volumes=volumes, demands=demands, local=shape))
    return whole, containers


def as_selected(shape: Shape, selections: frozenset[Selection]) -> Shape:
    if not selections:
        return shape
    key = shape, selections
    return _shapes.get(key) or _shapes.setdefault(
        key, replace(shape, selected_by=selections, local=shape.local or shape)
    )


def with_traits(shape: Shape, traits: Traits) -> Shape:
    if not traits:
        return shape
    if known := _shapes.get(key := (shape, traits)):
        return known
    cached = tuple(each for each in traits if not isinstance(each[1], Spanning))
    local = with_traits(shape.local or shape, cached) if shape.local or len(cached) < len(traits) else None
    return _shapes.setdefault(key, replace(shape, traits=traits, local=local))


def _container_essence(container: JsonObject) -> JsonObject:
    return {field: container.get(field) for field in ("name", "resources", "ports", "restartPolicy")}


def _resize_essence(status: JsonObject) -> JsonObject | None:
    if "containerStatuses" not in status:
        return None
    containers = (*status["containerStatuses"], *status.get("initContainerStatuses", ()))
    return {
        "containerStatuses": [
            {field: container.get(field) for field in ("name", "resources", "allocatedResources")}
            for container in containers
        ],
        "conditions": [
            {"type": condition["type"], "reason": condition.get("reason")}
            for condition in status.get("conditions", ())
            if condition["type"] == "PodResizePending"
        ],
        "resize": status.get("resize"),
    }


@lru_cache(maxsize=4096)
def _read_essence(text: bytes) -> tuple[Shape, tuple[Container, ...]]:
    spec, status = orjson.loads(text)
    asked = without_zeros(from_nanos(pod_requests(spec, status)))
    requests = {name: amount for name, amount in asked.items() if not is_of_cards_alone(name)} | {PODS: 1}
    nominal = from_nanos(pod_requests(_with_nominal_requests(spec), status))
    footprint = {**requests, NOMINAL_CPU: nominal.get(CPU, 0), NOMINAL_MEMORY: nominal.get(MEMORY, 0)}
    rules = node_rules(spec["nodeSelector"], spec["nodeAffinity"], spec["tolerations"])
    rest = rules, _host_ports(spec), features_of(asked, has_claims=spec["resourceClaims"])
    shape = _shapes.setdefault((tuple(footprint.items()), *rest), Shape(requests, footprint, *rest))
    return shape, containers_of(spec)


def _with_nominal_requests(spec: JsonObject) -> JsonObject:
    def padded(container: JsonObject) -> JsonObject:
        resources = container["resources"] or {}
        requests = _NOMINAL_REQUESTS | (resources.get("limits") or {}) | (resources.get("requests") or {})
        return {**container, "resources": {"requests": requests}}

    return spec | {field: list(map(padded, spec[field])) for field in ("containers", "initContainers")}


def _host_ports(spec: JsonObject) -> tuple[HostPort, ...]:
    sidecars = [container for container in spec["initContainers"] if container["restartPolicy"] == "Always"]
    return tuple(
        HostPort(port.get("protocol") or "TCP", number, port.get("hostIP") or _ANY_ADDRESS)
        for container in (*sidecars, *spec["containers"])
        for port in container["ports"] or ()
        if (number := port.get("hostPort") or (spec["hostNetwork"] and port.get("containerPort")))
    )
