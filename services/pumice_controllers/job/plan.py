"""What is to become of a job: its phase, its ledger, and the pods to delete and to create."""

from dataclasses import dataclass, field
from typing import NamedTuple

from pumice.api.job import JobPhase
from pumice_controllers.job.census import Counts
from pumice_controllers.job.ledger import Ledger, Slot
from pumice_controllers.job.views import Cause, JobPod


class Notice(NamedTuple):
    """A Kubernetes Event, to be recorded once the status is stored."""

    reason: str
    message: str
    warning: bool = False


@dataclass(slots=True)
class Plan:
    """The status has to be stored before any pod is touched: then a crash at any point repeats nothing."""

    phase: JobPhase
    version: int
    retry_count: int
    cause: Cause
    ledger: Ledger
    counts: Counts = field(default_factory=Counts)
    victims: list[JobPod] = field(default_factory=list)
    missing: list[Slot] = field(default_factory=list)
    """Pods to create once the PodGroup is admitted."""
    held: list[str] = field(default_factory=list)
    """Tasks that lack pods because the tasks that they depend on are not ready."""
    blocked: Slot | None = None
    """A place whose next pod waits for the one before to go."""
    incomplete: bool = False
    """No pod has started, and too few exist for the gang to."""
    notices: list[Notice] = field(default_factory=list)
    wake_at: float | None = None

    def wake_by(self, instant: float | None) -> None:
        if instant is not None:
            self.wake_at = min(instant, self.wake_at or instant)
