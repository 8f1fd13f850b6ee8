"""What Jobs and PodGroups have in common: they are submitted to a queue, and may ask for a network topology."""

from collections.abc import Sequence
from dataclasses import dataclass

from pumice.api.keys import ROOT_QUEUE
from pumice.api.queue import Queue, QueueState
from pumice.api.topology import NetworkTopology
from pumice_admission.rules.verdict import Finding, Findings


@dataclass(frozen=True)
class Destination:
    """What is known about the queue that something names."""

    name: str
    queue: Queue | None
    children: Sequence[str] = ()

    @property
    def takes_work(self) -> bool:
        return self.queue is not None and not any(self.refusals("work"))

    def refusals(self, noun: str) -> Findings:
        """Why an existing queue does not take a new `noun`."""
        if self.queue and self.queue.state != QueueState.OPEN:
            yield Finding(
                "spec.queue",
                f"can only submit {noun} to queue with state `Open`, and queue `{self.name}` is `{self.queue.state}`",
            )
        if self.name == ROOT_QUEUE:
            yield Finding("spec.queue", f"can not submit {noun} to root queue")
        elif self.children:
            yield Finding(
                "spec.queue",
                f"can only submit {noun} to leaf queue, and queue `{self.name}` has the children "
                + ", ".join(sorted(self.children)),
            )


def topology_faults(topology: NetworkTopology | None, path: str, prefix: str = "") -> Findings:
    if topology and topology.highest_tier_allowed is not None and topology.highest_tier_name:
        yield Finding(
            f"{path}.networkTopology",
            f"{prefix}must not specify 'highestTierAllowed' and 'highestTierName' in networkTopology simultaneously",
        )
