"""Picks the parts that the configured verbs need, and carries their questions and answers."""

from collections.abc import Iterable

from pumice_scheduler.engine.bids import Bid, VictimRule
from pumice_scheduler.engine.messages import Errand, Notice
from pumice_scheduler.engine.state import State
from pumice_scheduler.plugins.extender.admission import Admission
from pumice_scheduler.plugins.extender.commits import Commits
from pumice_scheduler.plugins.extender.desk import Desk, Part
from pumice_scheduler.plugins.extender.overuse import QueueOveruse
from pumice_scheduler.plugins.extender.placement import Placement
from pumice_scheduler.plugins.extender.questions import Answer
from pumice_scheduler.plugins.extender.settings import Settings
from pumice_scheduler.plugins.extender.victims import Victims


def parts_for(state: State, settings: Settings) -> list[Part]:
    desk, verbs = Desk(state, settings), settings.verbs
    # Commits come first, so that the extender hears of a placement before it is asked about the next.
    needs = {
        Commits: (verbs.ready, verbs.allocate, verbs.deallocate, verbs.bind),
        Admission: (verbs.enqueueable,),
        QueueOveruse: (verbs.overused,),
        Placement: (verbs.predicate, verbs.prioritize, verbs.session_open, verbs.session_close),
        Victims: (verbs.preemptable, verbs.reclaimable, verbs.preempt),
    }
    parts: list[Part] = [part(desk) for part, its_verbs in needs.items() if any(its_verbs)]
    return [_Clerk(desk, parts), *parts]


class _Clerk(Part):
    def __init__(self, desk: Desk, parts: list[Part]) -> None:
        super().__init__(desk)
        self._parts = parts
        self._tracker = desk.state.track()

    def begin_cycle(self) -> None:
        self.desk.bid = None

    def victim_rules(self, bid: Bid) -> Iterable[VictimRule]:
        if bid.tasks:
            self.desk.bid = bid
        return ()

    def hear(self, notice: Notice) -> None:
        if isinstance(notice, Answer):
            self.desk.hear(notice)

    def errands(self) -> Iterable[Errand]:
        for part in self._parts:
            part.prepare()
        for job in self._tracker.take_jobs():
            for part in self._parts:
                part.forget(job)
        return self.desk.take_outbox()
