"""Picks the one job that room is kept for, so that smaller jobs cannot pass it for ever. No I/O."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from pumice_controllers.dispatcher.board import Board, Member, Reservation
from pumice_controllers.dispatcher.demand import Ask
from pumice_controllers.dispatcher.line import Line
from pumice_controllers.dispatcher.shares import WAITING_FOR_QUEUE
from pumice_controllers.job.views import Cause

_FOR_WANT_OF_ROOM = (WAITING_FOR_QUEUE, "NoClusterFits")
# The pods of a job that has just ended look like strangers' pods until they have gone.
_DOUBT_SECONDS = 120.0


class Reserver:
    def __init__(self, after: float) -> None:
        """`after` is also the pause between two reservations, or a backlog of old jobs would shut the others out."""
        self.current: Reservation | None = None
        self.doubted_until: float | None = None
        """When it ends, unless its job turns out to fit a drained member after all."""
        self._after, self._not_before = after, 0.0

    def has_lapsed(self, line: Line) -> bool:
        return self.current is not None and line.ask_of(self.current.job) != self.current.ask

    def review(
        self, board: Board, line: Line, causes: Mapping[Ask, Cause], drain: Callable[[Member], Member], now: float
    ) -> None:
        """Only for a job that would go once the dispatched ones have ended. `drain` gives a member without them."""
        if self.has_lapsed(line):
            self._end(now)
        elif self.current:
            if kept := _first_that_fits(board, [self.current], drain):
                self.current, self.doubted_until = kept, None
            elif self.doubted_until is None:
                self.doubted_until = now + _DOUBT_SECONDS
            elif now >= self.doubted_until:
                self._end(now)
        elif self._after and now >= self._not_before and (overdue := self._overdue(board, line, causes, now)):
            self.current, self._not_before = _first_that_fits(board, overdue, drain), now + self._after

    def _end(self, now: float) -> None:
        self.current, self.doubted_until, self._not_before = None, None, now + self._after

    def _overdue(self, board: Board, line: Line, causes: Mapping[Ask, Cause], now: float) -> list[Reservation]:
        heads = [
            (line.waiting[ask][0], ask)
            for ask, cause in causes.items()
            if cause.reason in _FOR_WANT_OF_ROOM and not (ask.group or ask.placed)
        ]
        heads = sorted((head for head in heads if now - head[0].created_at >= self._after), key=lambda head: head[0])
        heads.sort(key=lambda head: board.standing(head[1]), reverse=True)
        return [Reservation(ticket.key, ask, "") for ticket, ask in heads]


def _first_that_fits(board: Board, wishes: list[Reservation], drain: Callable[[Member], Member]) -> Reservation | None:
    members = {name: drain(member) for name, member in board.members.items()}
    drained = replace(board, members=members, used={}, reservation=None)
    for job, ask, favourite in wishes:
        if not isinstance(choice := drained.choose(ask, favourite), Cause) and choice.member:
            return Reservation(job, ask, choice.member.name)
    return None
