"""queueOverusedVerb."""

from dataclasses import dataclass, field
from functools import partial

from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.queues import Queue
from pumice_scheduler.engine.reasons import Change, Code, Wait
from pumice_scheduler.engine.resources import Tally
from pumice_scheduler.plugins.extender.desk import Desk, Inquiry, Part
from pumice_scheduler.plugins.extender.questions import Overuse


@dataclass(eq=False, slots=True)
class _Case:
    inquiry: Inquiry = field(default_factory=Inquiry)
    committed: Tally = field(default_factory=dict)
    """What the queue held when the answer came. Consent ends with the cycle in which that changes."""


class QueueOveruse(Part):
    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._cases: dict[Queue, _Case] = {}
        self._wanted: dict[Queue, Inquiry] = {}
        self._answered: list[tuple[Queue, _Case]] = []

    def begin_cycle(self) -> None:
        for queue, case in self._answered:
            case.committed = dict(queue.committed)
        self._answered.clear()
        self._cases = {queue: case for queue, case in self._cases.items() if self._stands(queue, case)}

    def _stands(self, queue: Queue, case: _Case) -> bool:
        inquiry = case.inquiry
        if inquiry.asked_at is not None or inquiry.refusals:
            return queue.info is not None
        return self.desk.is_fresh(inquiry) and case.committed == queue.committed

    def queue_room(self, task: Task) -> Wait | None:
        job, bid = task.job, self.bid_of(task.job)
        # Preempting does not add to what the queue holds.
        if not self.desk.settings.verbs.overused or job.has_right_of_way or (bid and not bid.reclaims):
            return None
        inquiry, name = self._cases.setdefault(job.queue, _Case()).inquiry, job.queue.name
        if not (is_fresh := self.desk.is_fresh(inquiry)) and inquiry.asked_at is None:
            self._wanted[job.queue] = inquiry
        elif is_fresh and inquiry.refusals:
            self.state.alarms.set(Change.QUEUES, inquiry.until)
        if inquiry.error:
            return Wait(inquiry.error, Code.SCHEDULER_ERROR, Change.QUEUES)
        if inquiry.refusals:
            return Wait(f"the extender says that queue {name} is overused", Code.WAITING_FOR_QUEUE, Change.QUEUES)
        if is_fresh:
            return None
        return Wait(f"the job awaits the extender's answer on queue {name}", Code.WAITING_FOR_QUEUE, Change.QUEUES)

    def prepare(self) -> None:
        wanted, self._wanted = self._wanted, {}
        for queue, inquiry in wanted.items():
            self.desk.ask(inquiry, Overuse(queue.spec), partial(self._take_answer, queue, self._cases[queue]))

    def _take_answer(self, queue: Queue, case: _Case) -> None:
        if case.inquiry.error or case.inquiry.result:
            self.desk.back_off(case.inquiry)
        else:
            case.inquiry.refusals = 0
        self._answered.append((queue, case))
        self.state.announce(Change.QUEUES)
