"""Room that is being drained for a job that has waited long."""

from collections.abc import Iterator
from contextlib import contextmanager

from pumice_scheduler.engine.jobs import Job


class Bookings:
    def __init__(self) -> None:
        self.holder: Job | None = None

    @contextmanager
    def lifted_for(self, job: Job) -> Iterator[None]:
        """Within it, the job sees the reserved room as free if it may use it."""
        yield
