"""What the engine reads of a Queue."""

from dataclasses import dataclass
from typing import Self

from pumice.api.queue import Queue, QueueAffinity, QueueState
from pumice.api.resources import parse_resources
from pumice_scheduler.engine.clock import moment
from pumice_scheduler.engine.entry_rules import EntryRules
from pumice_scheduler.engine.resources import CPU, MEMORY, Resources, from_nanos, without_zeros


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
    reclaimable: bool
    affinity: QueueAffinity | None
    entry: EntryRules

    @property
    def is_open(self) -> bool:
        return self.state == QueueState.OPEN

    @classmethod
    def of(cls, queue: Queue) -> Self:
        capability = from_nanos(parse_resources(queue.spec.capability))
        return cls(
            name=queue.metadata.name,
            created=moment(queue.metadata.creation_timestamp),
            state=queue.state,
            weight=max(1, queue.spec.weight),
            priority=queue.spec.priority,
            parent=queue.parent,
            # A cpu or memory of 0 is no limit, while 0 of anything else is one.
            capability={name: limit for name, limit in capability.items() if limit or name not in (CPU, MEMORY)},
            guarantee=without_zeros(from_nanos(parse_resources(queue.spec.guarantee.resource))),
            reclaimable=queue.spec.reclaimable,
            affinity=queue.spec.affinity,
            entry=EntryRules.of(queue),
        )
