"""Which jobs a queue takes, and in what order."""

from dataclasses import dataclass
from typing import Self

from pumice.api.queue import Queue


@dataclass(frozen=True, slots=True)
class EntryRules:
    fifo: bool
    faults: tuple[str, ...] = ()
    """Settings that cannot be read, each with what applies in its place."""

    @classmethod
    def of(cls, queue: Queue) -> Self:
        return cls(fifo=queue.spec.dequeue_strategy == "fifo")
