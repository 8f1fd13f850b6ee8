"""Which jobs a queue takes, and in what order."""

from dataclasses import dataclass
from typing import Self

from pumice.api.queue import Queue
from pumice.api.queue_limits import QueueLimits


@dataclass(frozen=True, slots=True)
class EntryRules:
    fifo: bool
    limits: QueueLimits
    """They bind the queue's descendants too."""

    @property
    def faults(self) -> tuple[str, ...]:
        """Settings that cannot be read, each with what applies in its place."""
        return self.limits.faults

    @classmethod
    def of(cls, queue: Queue) -> Self:
        return cls(fifo=queue.spec.dequeue_strategy == "fifo", limits=QueueLimits.of(queue.metadata.annotations))
