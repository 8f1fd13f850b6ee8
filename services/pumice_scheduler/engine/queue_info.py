"""What the engine reads of a Queue."""

from dataclasses import dataclass, field
from typing import Self

from pumice.api.keys import HIERARCHY, HIERARCHY_WEIGHTS
from pumice.api.queue import Queue, QueueAffinity, QueueState
from pumice.api.resources import is_node_resource, parse_resources
from pumice_scheduler.engine.annotations import Annotations, of_queue
from pumice_scheduler.engine.clock import moment
from pumice_scheduler.engine.entry_rules import EntryRules
from pumice_scheduler.engine.resources import CPU, MEMORY, Resources, from_nanos, without_zeros

_DEVICE_CLASS = "deviceclass/"


@dataclass(frozen=True, slots=True)
class QueueInfo:
    name: str
    created: float
    state: str
    weight: int
    """At least 1."""
    priority: int
    parent: str | None
    capability: Resources
    """Only the resources that are limited."""
    deserved: Resources
    """An explicit 0 is kept."""
    guarantee: Resources
    unread_keys: tuple[str, ...]
    """Those of the three that name no resource of a node."""
    hierarchy: tuple[str, str]
    """The annotations of hierarchical DRF, as they were written: the path and its weights."""
    reclaimable: bool
    affinity: QueueAffinity | None
    entry: EntryRules
    annotations: Annotations = field(default_factory=dict)

    @property
    def is_open(self) -> bool:
        return self.state == QueueState.OPEN

    @classmethod
    def of(cls, queue: Queue) -> Self:
        spec, annotations = queue.spec, queue.metadata.annotations
        lists = spec.capability, spec.deserved, spec.guarantee.resource
        capability, deserved, guarantee = (
            from_nanos({key: amount for key, amount in parse_resources(each).items() if _is_read(key)})
            for each in lists
        )
        return cls(
            name=queue.metadata.name,
            created=moment(queue.metadata.creation_timestamp),
            state=queue.state,
            weight=max(1, spec.weight),
            priority=spec.priority,
            parent=queue.parent,
            # A cpu or memory of 0 is no limit, while 0 of anything else is one.
            capability={name: limit for name, limit in capability.items() if limit or name not in (CPU, MEMORY)},
            deserved=deserved,
            guarantee=without_zeros(guarantee),
            unread_keys=tuple(sorted({key for each in lists for key in each if not _is_read(key)})),
            hierarchy=(annotations.get(HIERARCHY, ""), annotations.get(HIERARCHY_WEIGHTS, "")),
            reclaimable=spec.reclaimable,
            affinity=spec.affinity,
            entry=EntryRules.of(queue),
            annotations=of_queue(annotations),
        )


def _is_read(key: str) -> bool:
    return is_node_resource(key) and not key.startswith(_DEVICE_CLASS) and f".{_DEVICE_CLASS}" not in key
