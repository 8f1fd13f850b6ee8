"""jobEnqueueableVerb."""

from functools import partial

from pumice_scheduler.engine.bids import Relief
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.plugin import Vote
from pumice_scheduler.engine.reasons import Change, Code, Wait
from pumice_scheduler.plugins.extender.desk import Desk, Inquiry, Part
from pumice_scheduler.plugins.extender.portraits import JobPortrait
from pumice_scheduler.plugins.extender.questions import Admitting

_PENDING = Wait("the job awaits the extender's answer on its admission", Code.WAITING_FOR_QUEUE, Change.NODES)
_REJECTED = Wait("the extender does not admit the job", Code.WAITING_FOR_QUEUE, Change.NODES)


class Admission(Part):
    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._inquiries: dict[Job, Inquiry] = {}
        self._wanted: dict[Job, Inquiry] = {}

    def job_enqueueable(self, job: Job, relief: Relief) -> Vote | Wait:
        if job.admitted or not self.desk.settings.verbs.enqueueable:
            return Vote.ABSTAIN
        self.single_out()
        inquiry = self._inquiries.setdefault(job, Inquiry())
        if is_fresh := self.desk.is_fresh(inquiry):
            if inquiry.refusals:
                self.state.timers.set(job, inquiry.until)
        elif inquiry.asked_at is None:
            self._wanted[job] = inquiry
        if inquiry.error:
            return Wait(inquiry.error, Code.SCHEDULER_ERROR, Change.NODES)
        if inquiry.refusals:
            return _REJECTED
        return (Vote.PERMIT if inquiry.result else Vote.ABSTAIN) if is_fresh else _PENDING

    def prepare(self) -> None:
        wanted, self._wanted = self._wanted, {}
        for job, inquiry in wanted.items():
            self.desk.ask(inquiry, Admitting(JobPortrait.of(job)), partial(self._take_answer, job, inquiry))

    def _take_answer(self, job: Job, inquiry: Inquiry) -> None:
        if inquiry.error or inquiry.result == -1:
            self.desk.back_off(inquiry)
        else:
            inquiry.refusals = 0
        self.state.touch(job)

    def forget(self, job: Job) -> None:
        if job.admitted or not job.info:
            self._inquiries.pop(job, None)
