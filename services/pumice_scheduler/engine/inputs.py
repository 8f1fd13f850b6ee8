"""Everything that the engine is told: what it reads of each kind of object, and what became of its decisions."""

import sys
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

from pumice.api import keys
from pumice.api.objects import JsonObject, Key, parse_time
from pumice.api.podgroup import PodGroup
from pumice.api.quantity import QuantityError, value
from pumice.api.queue import Queue, QueueState
from pumice.api.resources import parse_resources
from pumice.api.selectors import LabelSelector, Taint
from pumice.api.topology import NetworkTopology
from pumice_scheduler.engine.resources import CPU, MEMORY, Resources, add, from_nanos, without_zeros
from pumice_scheduler.engine.shapes import Shape, shape_of
from pumice_scheduler.engine.storage.inputs import StorageInfo, StorageSettings

_INT32 = range(-(2**31), 2**31)


@lru_cache(maxsize=1024)
def _created(timestamp: str | None) -> float:
    return parse_time(timestamp) if timestamp else 0.0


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
    gated: bool
    controlled: bool
    """Whether some controller would replace it."""
    labels: dict[str, str]

    @classmethod
    def of(cls, raw: JsonObject) -> Self:
        metadata, spec, status = raw["metadata"], raw["spec"], raw.get("status") or {}
        labels, annotations = metadata.get("labels") or {}, metadata.get("annotations") or {}
        return cls(
            key=Key(sys.intern(metadata["namespace"]), metadata["name"]),
            uid=metadata["uid"],
            group=sys.intern(annotations.get(keys.GROUP_NAME, "")),
            role=sys.intern(annotations.get(keys.TASK_SPEC) or labels.get(keys.TASK_SPEC, "")),
            shape=shape_of(metadata, spec, status),
            priority=_task_priority(annotations.get(keys.TASK_PRIORITY), spec.get("priority", 1)),
            priority_class=sys.intern(spec.get("priorityClassName", "")),
            created=_created(metadata.get("creationTimestamp")),
            node=sys.intern(spec.get("nodeName", "")),
            nominated_node=status.get("nominatedNodeName", ""),
            phase=sys.intern(status.get("phase", "Pending")),
            deleting="deletionTimestamp" in metadata,
            gated=bool(spec.get("schedulingGates")),
            controlled=any(owner.get("controller") for owner in metadata.get("ownerReferences", ())),
            labels=labels,
        )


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

    @classmethod
    def of(cls, raw: JsonObject) -> Self:
        metadata, spec, status = raw["metadata"], raw.get("spec") or {}, raw.get("status") or {}
        allocatable = dict(_allocatable(tuple((status.get("allocatable") or {}).items())))
        add(allocatable, _oversubscription(metadata.get("annotations") or {}))
        return cls(
            name=sys.intern(metadata["name"]),
            labels=metadata.get("labels") or {},
            taints=tuple(map(Taint.model_validate, spec.get("taints") or ())),
            cordoned=bool(spec.get("unschedulable")),
            allocatable=allocatable,
        )


@lru_cache(maxsize=256)
def _allocatable(quantities: tuple[tuple[str, str], ...]) -> Resources:
    return without_zeros(from_nanos(parse_resources(dict(quantities))))


def _oversubscription(annotations: dict[str, str]) -> Resources:
    """The annotations are in the engine's own units. A garbled one adds nothing, and costs the node nothing."""
    extra = {}
    for name, annotation in ((CPU, keys.OVERSUBSCRIPTION_CPU), (MEMORY, keys.OVERSUBSCRIPTION_MEMORY)):
        try:
            extra[name] = max(0, value(annotations.get(annotation, "0")))
        except QuantityError:
            continue
    return extra


class SubgroupRule(NamedTuple):
    """An entry of a subGroupPolicy."""

    name: str
    selector: LabelSelector | None
    """Without one, the rule covers every pod that has the labels."""
    label_keys: tuple[str, ...]
    size: int
    minimum: int
    """Of whole subgroups."""


@dataclass(frozen=True, slots=True)
class GroupInfo:
    key: Key
    uid: str
    queue: str
    min_member: int
    role_minimums: dict[str, int]
    """Empty when they add up to more than `min_member`, which switches them off."""
    min_resources: Resources
    priority_class: str
    created: float
    phase: str
    """Read only when the group is first seen. From then on the engine knows better than the lagging cache."""
    needs_topology: bool
    subgroup_rules: tuple[SubgroupRule, ...]

    @classmethod
    def of(cls, group: PodGroup, default_queue: str = keys.DEFAULT_QUEUE) -> Self:
        spec = group.spec
        roles = {role: minimum for role, minimum in spec.min_task_member.items() if minimum > 0}
        return cls(
            key=group.key,
            uid=group.metadata.uid,
            queue=spec.queue if spec.queue and "queue" in spec.model_fields_set else default_queue,
            min_member=spec.min_member,
            role_minimums=roles if sum(roles.values()) <= spec.min_member else {},
            min_resources=without_zeros(from_nanos(parse_resources(spec.min_resources))),
            priority_class=spec.priority_class_name,
            created=_created(group.metadata.creation_timestamp),
            phase=group.status.phase,
            needs_topology=_is_hard_limit(spec.network_topology)
            or any(_is_hard_limit(policy.network_topology) for policy in spec.sub_group_policy),
            subgroup_rules=tuple(
                SubgroupRule(
                    each.name, each.label_selector, each.match_label_keys, each.sub_group_size, each.min_sub_groups
                )
                for each in spec.sub_group_policy
            ),
        )


def _is_hard_limit(topology: NetworkTopology | None) -> bool:
    if topology is None or topology.mode == "soft":
        return False
    return topology.highest_tier_allowed is not None or bool(topology.highest_tier_name)


@dataclass(frozen=True, slots=True)
class QueueInfo:
    name: str
    created: float
    state: str
    weight: int
    priority: int
    parent: str | None
    capability: Resources
    """Only the resources that are limited."""
    guarantee: Resources

    @property
    def is_open(self) -> bool:
        return self.state == QueueState.OPEN

    @classmethod
    def of(cls, queue: Queue) -> Self:
        capability = from_nanos(parse_resources(queue.spec.capability))
        return cls(
            name=queue.metadata.name,
            created=_created(queue.metadata.creation_timestamp),
            state=queue.state,
            weight=max(1, queue.spec.weight),
            priority=queue.spec.priority,
            parent=queue.parent,
            # A cpu or memory of 0 is no limit, while 0 of anything else is one.
            capability={name: limit for name, limit in capability.items() if limit or name not in (CPU, MEMORY)},
            guarantee=without_zeros(from_nanos(parse_resources(queue.spec.guarantee.resource))),
        )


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


Info = PodInfo | NodeInfo | GroupInfo | QueueInfo | StorageInfo
Update = Info | Priorities | StorageSettings | Removed | BindFailed | EvictionFailed
