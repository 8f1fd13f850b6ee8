"""Everything that the engine is told: what it reads of each kind of object, and what became of its decisions."""

import sys
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, Self

from pumice.api import keys
from pumice.api.objects import JsonObject, Key
from pumice.api.quantity import QuantityError, value
from pumice.api.resources import parse_resources
from pumice.api.selectors import Taint
from pumice_scheduler.engine.annotations import Annotations, of_node, of_pod
from pumice_scheduler.engine.clock import moment
from pumice_scheduler.engine.containers import Container
from pumice_scheduler.engine.facts.catalog import Fact, Readability
from pumice_scheduler.engine.group_info import GroupInfo
from pumice_scheduler.engine.images import images_of, images_on
from pumice_scheduler.engine.messages import Notice
from pumice_scheduler.engine.neighbours.ties import Ties, ties_of
from pumice_scheduler.engine.pod_hints import PodHints, hints_of
from pumice_scheduler.engine.promises import GateSettings
from pumice_scheduler.engine.queue_info import QueueInfo
from pumice_scheduler.engine.resources import BATCH, CPU, MEMORY, Resources, add, from_nanos, without_zeros
from pumice_scheduler.engine.samples import LoadSamples
from pumice_scheduler.engine.shapes import Shape, shape_and_containers
from pumice_scheduler.engine.storage.inputs import StorageInfo, StorageSettings
from pumice_scheduler.engine.usage import UsageRecord

_INT32 = range(-(2**31), 2**31)


class PodClaim(NamedTuple):
    """An entry of a pod's resourceClaims."""

    name: str
    template: str
    claim: str | None
    """Empty while the claim from a template is not made yet. None if Kubernetes says that none is needed."""


@dataclass(frozen=True, slots=True)
class PodInfo:
    key: Key
    uid: str
    group: str
    """The name of its PodGroup; empty if it has none."""
    role: str
    shape: Shape
    priority: int
    priority_class: str
    created: float
    node: str
    nominated_node: str
    phase: str
    deleting: bool
    gates: tuple[str, ...]
    controller: str
    """The kind of the owner that would replace it; empty if it has none."""
    controller_name: str
    labels: dict[str, str]
    ties: Ties | None
    images: tuple[str, ...]
    hints: PodHints
    scheduled: float
    """When it was bound; 0 if it does not say."""
    containers: tuple[Container, ...]
    annotations: Annotations
    """Those that plugins get to see."""
    claims: tuple[PodClaim, ...]
    scheduler: str = keys.DEFAULT_SCHEDULER_NAME

    @classmethod
    def of(cls, raw: JsonObject) -> Self:
        metadata, spec, status = raw["metadata"], raw["spec"], raw.get("status") or {}
        labels, annotations = metadata.get("labels") or {}, metadata.get("annotations") or {}
        controller, ties = _controller(metadata), ties_of(metadata, spec)
        shape, containers = shape_and_containers(metadata, spec, status, ties.demands if ties else None)
        return cls(
            key=Key(sys.intern(metadata["namespace"]), metadata["name"]),
            uid=metadata["uid"],
            group=sys.intern(annotations.get(keys.GROUP_NAME, "")),
            role=sys.intern(annotations.get(keys.TASK_SPEC) or labels.get(keys.TASK_SPEC, "")),
            shape=shape,
            priority=_task_priority(annotations.get(keys.TASK_PRIORITY), spec.get("priority", 1)),
            priority_class=sys.intern(spec.get("priorityClassName", "")),
            created=moment(metadata.get("creationTimestamp")),
            node=sys.intern(spec.get("nodeName", "")),
            nominated_node=status.get("nominatedNodeName", ""),
            phase=sys.intern(status.get("phase", "Pending")),
            deleting="deletionTimestamp" in metadata,
            gates=tuple(gate["name"] for gate in spec.get("schedulingGates") or ()),
            controller=sys.intern(controller.get("kind", "")),
            controller_name=sys.intern(controller.get("name", "")),
            labels=labels,
            ties=ties,
            images=images_of(spec),
            hints=hints_of(labels, annotations, spec),
            scheduled=_scheduled(status),
            containers=containers,
            annotations=of_pod(annotations),
            claims=_claims(spec, status) if spec.get("resourceClaims") else (),
            scheduler=sys.intern(spec.get("schedulerName", "")),
        )


def _claims(spec: JsonObject, status: JsonObject) -> tuple[PodClaim, ...]:
    made = {each["name"]: each.get("resourceClaimName") for each in status.get("resourceClaimStatuses") or ()}
    return tuple(
        PodClaim(
            each["name"],
            each.get("resourceClaimTemplateName") or "",
            each.get("resourceClaimName") or made.get(each["name"], ""),
        )
        for each in spec["resourceClaims"]
    )


def _controller(metadata: JsonObject) -> JsonObject:
    return next((owner for owner in metadata.get("ownerReferences", ()) if owner.get("controller")), {})


def _scheduled(status: JsonObject) -> float:
    for condition in status.get("conditions", ()):
        if condition["type"] == "PodScheduled" and condition["status"] == "True":
            return moment(condition.get("lastTransitionTime"))
    return 0.0


def _task_priority(annotation: str | None, fallback: int) -> int:
    try:
        return int(annotation) if annotation and int(annotation) in _INT32 else fallback
    except ValueError:
        return fallback


@dataclass(frozen=True, slots=True)
class NodeInfo:
    name: str
    labels: dict[str, str]
    taints: tuple[Taint, ...]
    cordoned: bool
    allocatable: Resources
    images: bytes
    capacity: Resources
    annotations: Annotations
    """Those that plugins get to see."""

    @classmethod
    def of(cls, raw: JsonObject) -> Self:
        metadata, spec, status = raw["metadata"], raw.get("spec") or {}, raw.get("status") or {}
        allocatable = dict(_amounts(tuple((status.get("allocatable") or {}).items())))
        add(allocatable, oversubscription(metadata.get("annotations") or {}))
        return cls(
            name=sys.intern(metadata["name"]),
            labels=metadata.get("labels") or {},
            taints=tuple(map(Taint.model_validate, spec.get("taints") or ())),
            cordoned=bool(spec.get("unschedulable")),
            allocatable=allocatable,
            images=images_on(status),
            capacity=_amounts(tuple((status.get("capacity") or {}).items())),
            annotations=of_node(metadata.get("annotations") or {}),
        )

    def differs_only_in_images(self, other: "NodeInfo") -> bool:
        return replace(self, images=other.images) == other

    def differs_only_in_oversold(self, other: "NodeInfo") -> bool:
        """Images may differ too."""
        if _firm(self.allocatable) != _firm(other.allocatable) or _firm(self.capacity) != _firm(other.capacity):
            return False
        return replace(self, images=other.images, allocatable=other.allocatable, capacity=other.capacity) == other


def _firm(amounts: Resources) -> Resources:
    return {name: amount for name, amount in amounts.items() if name not in BATCH.values()}


@lru_cache(maxsize=256)
def _amounts(quantities: tuple[tuple[str, str], ...]) -> Resources:
    return without_zeros(from_nanos(parse_resources(dict(quantities))))


def oversubscription(annotations: Annotations) -> Resources:
    """The annotations are in the engine's own units. A garbled one adds nothing, and costs the node nothing."""
    extra = {}
    for name, annotation in ((CPU, keys.OVERSUBSCRIPTION_CPU), (MEMORY, keys.OVERSUBSCRIPTION_MEMORY)):
        try:
            extra[name] = max(0, value(annotations.get(annotation, "0")))
        except QuantityError:
            continue
    return extra


@dataclass(frozen=True, slots=True)
class Priorities:
    """All the PriorityClasses at once."""

    values: dict[str, int]
    default: int = 0
    readable: bool = True


@dataclass(frozen=True, slots=True)
class Removed:
    info: "Info"


@dataclass(frozen=True, slots=True)
class BindFailed:
    """The pod is known not to be bound."""

    uid: str
    node: str
    error: str


@dataclass(frozen=True, slots=True)
class EvictionFailed:
    uid: str


Info = PodInfo | NodeInfo | GroupInfo | QueueInfo | StorageInfo | Fact
Settings = Priorities | StorageSettings | GateSettings | UsageRecord
Update = Info | Settings | Readability | Removed | BindFailed | EvictionFailed | LoadSamples | Notice
