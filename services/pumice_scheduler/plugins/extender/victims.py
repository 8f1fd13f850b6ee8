"""preemptableVerb and reclaimableVerb, and kube-scheduler's preemptVerb."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from pumice_scheduler.actions.eviction.roster import is_evictable
from pumice_scheduler.engine.bids import Bid, VictimRule
from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.reasons import Verdict, Wait
from pumice_scheduler.plugins.extender.desk import Desk, Inquiry, Part
from pumice_scheduler.plugins.extender.portraits import TaskPortrait
from pumice_scheduler.plugins.extender.questions import Evicting
from pumice_scheduler.plugins.extender.settings import Protocol

_NOBODY = VictimRule(queue=lambda _: False, job=lambda _: False, binds=True)
_SOURCE = "extender"


class _Matter(NamedTuple):
    verb: str
    protocol: Protocol
    reclaims: bool
    within_job: bool


class Victims(Part):
    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._inquiries: dict[Job, dict[_Matter, Inquiry]] = {}
        self._wanted: dict[tuple[Job, _Matter], Task] = {}

    def victim_rules(self, bid: Bid) -> Iterable[VictimRule]:
        settings = self.desk.settings
        if not (evictor := next((task for task in bid.tasks if settings.manages(task.info)), None)):
            return ()
        own = settings.verbs.reclaimable if bid.reclaims else settings.verbs.preemptable
        verbs = (own, Protocol.VOLCANO), (settings.verbs.preempt, Protocol.KUBE)
        matters = [_Matter(verb, protocol, bid.reclaims, bid.within_job) for verb, protocol in verbs if verb]
        return [rule for matter in matters if (rule := self._rule(bid.job, matter, evictor))]

    def _rule(self, job: Job, matter: _Matter, evictor: Task) -> VictimRule | None:
        self.single_out()
        inquiry = self._inquiries.setdefault(job, {}).setdefault(matter, Inquiry())
        if not self.desk.is_fresh(inquiry):
            if inquiry.asked_at is None:
                self._wanted[job, matter] = evictor
            return _NOBODY
        if inquiry.refusals:
            self.state.timers.set(job, inquiry.until)
        if inquiry.error:
            return _NOBODY
        if (allowed := inquiry.result) is None:
            return None
        # Volcano's verbs have a say within their tier. kube-scheduler's has the last word.
        return VictimRule(task=lambda task: task.info.uid in allowed, binds=matter.protocol is Protocol.KUBE)

    def prepare(self) -> None:
        wanted, self._wanted = self._wanted, {}
        for (job, matter), evictor in wanted.items():
            by_node: dict[str, list[TaskPortrait]] = {}
            for portrait in map(TaskPortrait.of, self._candidates(job, matter)):
                by_node.setdefault(portrait.node, []).append(portrait)
            if by_node:
                inquiry, count = self._inquiries[job][matter], sum(map(len, by_node.values()))
                topic = Evicting(matter.verb, matter.protocol, TaskPortrait.of(evictor), by_node)
                self.desk.ask(inquiry, topic, partial(self._take_answer, job, inquiry, count))

    def _candidates(self, job: Job, matter: _Matter) -> Iterator[Task]:
        if matter.within_job:
            jobs = [job]
        elif matter.reclaims:
            queues = (each for each in self.state.queues.existing() if each is not job.queue and each.spec.reclaimable)
            jobs = [other for queue in queues for other in queue.jobs]
        else:
            jobs = [other for other in job.queue.jobs if other is not job]
            if matter.protocol is Protocol.KUBE:  # its servers take what they are sent for the scheduler's proposal
                jobs = [other for other in jobs if other.priority <= job.priority]
        holders = (other for other in jobs if other.committed and other.spec.preemptable is not False)
        return (task for other in holders for task in other.tasks if is_evictable(task))

    def _take_answer(self, job: Job, inquiry: Inquiry, count: int) -> None:
        spared = 0 if inquiry.result is None else count - len(inquiry.result)
        if inquiry.error or spared:
            self.desk.back_off(inquiry)
            why = f"Nobody is evicted for it, as {inquiry.error}" if inquiry.error else ""
            note = why or f"The extender spares {spared} of the {count} pods that might make room for it"
            self.state.pronounce(job, _SOURCE, Verdict(Wait(f"{note}."), aside=True))
        else:
            inquiry.refusals = 0
            if not any(each.refusals for each in self._inquiries.get(job, {}).values()):
                job.verdicts.pop(_SOURCE, None)
        self.state.touch(job)

    def forget(self, job: Job) -> None:
        if job.claiming or not (job.unplaced and job.info):
            job.verdicts.pop(_SOURCE, None)
        if not (job.unplaced and job.info):
            self._inquiries.pop(job, None)
