"""Room in a queue that is kept for pods whose scheduling gates were lifted, while they wait for nodes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pumice.api.keys import QUEUE_ALLOCATION_GATE
from pumice_scheduler.engine.resources import Resources, add

if TYPE_CHECKING:
    from pumice_scheduler.engine.inputs import PodInfo
    from pumice_scheduler.engine.queues import Queue


@dataclass(frozen=True, slots=True)
class GateSettings:
    """Switches the feature gate SchedulingGatesQueueAdmission on."""

    timeout: float
    """For how many seconds a promise lasts."""


def awaits_its_queue(pod: "PodInfo") -> bool:
    """Whether the queue's gate is its only one. Without the annotation, a gate of that name is someone else's."""
    return pod.gates == (QUEUE_ALLOCATION_GATE,) and pod.hints.wants_queue_gate


@dataclass(slots=True)
class Promise:
    lineage: tuple["Queue", ...]
    priority: int
    requests: Resources
    since: float
    outstanding: bool = False
    """It is not while the pod is placed, and so counts as allocated."""

    def set_outstanding(self, outstanding: bool) -> None:
        if times := outstanding - self.outstanding:
            self.outstanding = outstanding
            for queue in self.lineage:
                add(queue.promised.setdefault(self.priority, {}), self.requests, times)
                if not queue.promised[self.priority]:
                    del queue.promised[self.priority]
