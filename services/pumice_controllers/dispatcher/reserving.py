"""Picks the one job that room is kept for, so that smaller jobs cannot pass it for ever. No I/O."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from pumice_controllers.dispatcher.board import Board, Member, Reservation
from pumice_controllers.dispatcher.demand import Ask
from pumice_controllers.dispatcher.line import Line
from pumice_controllers.dispatcher.shares import WAITING_FOR_QUEUE
from pumice_controllers.job.views import Cause

_FOR_WANT_OF_ROOM = (WAITING_FOR_QUEUE, "NoClusterFits")


class Reserver:
    def __init__(self, after: float) -> None:
        """`after` is also the pause between two reservations, or a backlog of old jobs would shut the others out."""
        self.current: Reservation | None = None
        self._after, self._not_before = after, 0.0

    def has_lapsed(self, line: Line) -> bool:
        return self.current is not None and line.ask_of(self.current.job) != self.current.ask

    def review(
        self, board: Board, line: Line, causes: Mapping[Ask, Cause], drain: Callable[[Member], Member], now: float
    ) -> None:
        """Only for a job that would go once the dispatched ones have ended. `drain` gives a member without them."""
        if self.current:
            candidates = [] if self.has_lapsed(line) else [self.current]
        elif not (self._after and now >= self._not_before and (candidates := self._overdue(board, line, causes, now))):
            return
        self.current, self._not_before = None, now + self._after
        members = {name: drain(member) for name, member in board.members.items()} if candidates else {}
        drained = replace(board, members=members, used={}, reservation=None)
        for job, ask, favourite in candidates:
            if not isinstance(choice := drained.choose(ask, favourite), Cause) and choice.member:
                self.current = Reservation(job, ask, choice.member.name)
                return

    def _overdue(self, board: Board, line: Line, causes: Mapping[Ask, Cause], now: float) -> list[Reservation]:
        heads = [
            (line.waiting[ask][0], ask)
            for ask, cause in causes.items()
            if cause.reason in _FOR_WANT_OF_ROOM and not (ask.group or ask.placed)
        ]
        heads = sorted((head for head in heads if now - head[0].created_at >= self._after), key=lambda head: head[0])
        heads.sort(key=lambda head: board.standing(head[1]), reverse=True)
        return [Reservation(ticket.key, ask, "") for ticket, ask in heads]
