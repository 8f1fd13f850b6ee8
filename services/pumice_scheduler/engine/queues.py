"""The queues, with the sums of what their jobs hold and ask for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pumice_scheduler.engine.charges import NO_CHARGE, Charge
from pumice_scheduler.engine.queue_info import QueueInfo
from pumice_scheduler.engine.reasons import Change
from pumice_scheduler.engine.resources import Resources, Tally, add, excess

if TYPE_CHECKING:
    from pumice_scheduler.engine.jobs import Job


@dataclass(eq=False, slots=True)
class Queue:
    """It has no `info` while jobs name a queue that does not exist."""

    name: str
    info: QueueInfo | None = None
    jobs: dict["Job", None] = field(default_factory=dict)
    allocated: Tally = field(default_factory=dict)
    """Follows every placement, also within a trial."""
    request: Tally = field(default_factory=dict)
    """Allocated and waiting pods."""
    inqueue: Tally = field(default_factory=dict)
    """Held for admitted jobs whose pods do not use their `minResources` yet."""
    claimed: Tally = field(default_factory=dict)
    """What admission counts: `inqueue`, and what is allocated up to each job's `minResources`."""

    @property
    def spec(self) -> QueueInfo:
        """Plugins are asked only about queues that exist."""
        assert self.info is not None
        return self.info

    def charge(self, charge: Charge, times: int) -> None:
        add(self.request, charge.request, times)
        add(self.inqueue, charge.inqueue, times)
        add(self.claimed, charge.claimed, times)

    def allocate(self, amounts: Resources, times: int) -> None:
        add(self.allocated, amounts, times)


class Queues:
    def __init__(self, touch: Callable[["Job"], None], announce: Callable[[Change], None]) -> None:
        self._touch, self._announce = touch, announce
        self.by_name: dict[str, Queue] = {}
        self.inqueue: Tally = {}
        """The sum of all queues' `inqueue`."""
        self.unreported = False

    def lineage(self, queue: Queue) -> list[Queue]:
        """The queue and its ancestors, nearest first, as far as a missing parent or a loop."""
        line = [queue]
        while (parent := self.by_name.get(line[-1].spec.parent or "")) and parent.info and parent not in line:
            line.append(parent)
        return line

    def file(self, job: "Job", name: str | None) -> None:
        if (old := job.in_queue) and old.name != name:
            old.charge(job.charge, -1)
            add(old.allocated, job.allocated, -1)
            add(self.inqueue, job.charge.inqueue, -1)
            del old.jobs[job]
            job.in_queue, job.charge = None, NO_CHARGE
            # Admission is the queue's to give.
            job.admitted = job.started = False
            self._changed(old)
        if name is not None and not job.in_queue:
            job.in_queue = self.by_name.setdefault(name, Queue(name))
            job.in_queue.jobs[job] = None
            add(job.in_queue.allocated, job.allocated)

    def recharge(self, job: "Job") -> None:
        old, new = job.charge, job.current_charge()
        if old == new:
            return
        for charge, times in ((old, -1), (new, 1)):
            job.queue.charge(charge, times)
            add(self.inqueue, charge.inqueue, times)
        job.charge, self.unreported = new, True
        if excess(old.request, new.request) or excess(old.committed, new.committed) or excess(old.claimed, new.claimed):
            self._announce(Change.QUEUES)

    def set_info(self, name: str, info: QueueInfo | None) -> None:
        queue = self.by_name.setdefault(name, Queue(name))
        came_or_went, queue.info = (queue.info is None) != (info is None), info
        for job in queue.jobs if came_or_went else ():
            self._touch(job)
        self._changed(queue)

    def _changed(self, queue: Queue) -> None:
        if not queue.info and not queue.jobs:
            del self.by_name[queue.name]
        self.unreported = True
        self._announce(Change.QUEUES)
