"""One pass over the waiting jobs, in the global order. No I/O."""

import heapq
from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from pumice.api.objects import Key
from pumice.api.resources import Amounts
from pumice_controllers.dispatcher.board import Board, Member
from pumice_controllers.dispatcher.demand import Ask
from pumice_controllers.dispatcher.line import Ticket
from pumice_controllers.job.views import Cause


class Release(NamedTuple):
    job: Key
    ask: Ask
    member: Member | None


class Hold(NamedTuple):
    """All jobs with this ask that have not been released wait."""

    ask: Ask
    cause: Cause


class _Head(NamedTuple):
    """The first of the jobs with one ask. No two have the same ticket, so asks are never compared."""

    rank: int
    ticket: Ticket
    ask: Ask


def go_round(board: Board, waiting: Mapping[Ask, Sequence[Ticket]]) -> Iterator[Hold | list[Release]]:
    """Each round takes one job from each queue. The caller may pause or stop after any item; a list belongs together,
    and may be empty.

    The cost is that of the different asks and of the releases, however many jobs wait behind them.
    """
    return _Pass(board, waiting).run()


class _Pass:
    def __init__(self, board: Board, waiting: Mapping[Ask, Sequence[Ticket]]) -> None:
        self._board = board
        self._left = {ask: list(reversed(tickets)) for ask, tickets in waiting.items()}
        self._heads: defaultdict[str, list[_Head]] = defaultdict(list)
        self._asks_of_group: defaultdict[Key, list[Ask]] = defaultdict(list)
        for ask in waiting:
            self._line_up(ask)
            if ask.group:
                self._asks_of_group[ask.group].append(ask)

    def run(self) -> Iterator[Hold | list[Release]]:
        queues = sorted(self._heads, key=self._queue_rank)
        while queues := [queue for queue in queues if self._heads[queue]]:
            for queue in queues:
                yield from self._take_turn(self._heads[queue])

    def _queue_rank(self, name: str) -> tuple[int, int, str]:
        """Among equals, the queue with the fewest pods out goes first. By name alone, one could starve the rest."""
        terms, used = self._board.queues.get(name), self._board.used.get(name)
        return -terms.priority if terms else 0, used["pods"] if used else 0, name

    def _line_up(self, ask: Ask) -> None:
        if tickets := self._left[ask]:
            heapq.heappush(
                self._heads[ask.queue], _Head(-self._board.priority_of(ask.priority_class), tickets[-1], ask)
            )

    def _take_turn(self, heads: list[_Head]) -> Iterator[Hold | list[Release]]:
        while heads:
            ask = heapq.heappop(heads).ask
            if not self._left[ask]:
                continue
            if ask.group and (group := self._board.groups[ask.group]).started < group.minimum:
                outcomes = yield from self._start_together(ask.group)
            else:
                outcomes = self._try(ask)
            yield from outcomes
            if any(isinstance(outcome, list) for outcome in outcomes):
                self._line_up(ask)
                return

    def _try(self, ask: Ask) -> list[Hold | list[Release]]:
        choice = self._board.choose(ask)
        if isinstance(choice, Cause):
            self._left[ask].clear()
            return [Hold(ask, choice)]
        self._board.take(ask, choice)
        return [[Release(self._left[ask].pop().key, ask, choice.member)]]

    def _start_together(self, key: Key) -> Generator[list[Release], None, list[Hold | list[Release]]]:
        """Release just enough of a group's jobs to reach its minimum. The others then take their turns."""
        group = self._board.groups[key]
        asks = self._asks_of_group[key]
        needed, best = group.minimum - group.started, _Attempt(self._board, [], None)
        if (present := sum(len(self._left[ask]) for ask in asks)) < needed:
            message = f"only {group.started + present} of the {group.minimum} jobs that must start together exist"
        else:
            # The search is greedy, so it is begun from each member. Large jobs first pack best, but small ones first
            # reach a count sooner.
            orders = [sorted(asks, key=lambda ask: (len(self._board.allowed(ask)), -_size(ask.total)))]
            if len(asks) > 1 and present > needed:
                orders.append(sorted(asks, key=lambda ask: _size(ask.total)))
            for order, favourite in product(orders, ("", *self._board.members)):
                attempt = self._attempt(order, needed, favourite)
                if len(attempt.releases) == needed:
                    self._board = attempt.board
                    for release in attempt.releases:
                        self._left[release.ask].pop()
                    return [attempt.releases]
                best = attempt if len(attempt.releases) > len(best.releases) or not best.obstacle else best
                yield []
            fit = f"{group.started + len(best.releases)} of the {group.minimum} jobs that must start together fit"
            message = f"{fit}; for the next, {best.obstacle.message}" if best.obstacle else fit
        for ask in asks:
            self._left[ask].clear()
        return [Hold(ask, Cause("WaitingForGroup", message)) for ask in asks]

    def _attempt(self, asks: Sequence[Ask], needed: int, favourite: str) -> "_Attempt":
        board, obstacle = self._board.copy(), None
        releases: list[Release] = []
        for ask in asks:
            for ticket in reversed(self._left[ask]):
                if len(releases) == needed:
                    break
                if isinstance(choice := board.choose(ask, favourite), Cause):
                    obstacle = obstacle or choice
                    break
                board.take(ask, choice)
                releases.append(Release(ticket.key, ask, choice.member))
        return _Attempt(board, releases, obstacle)


class _Attempt(NamedTuple):
    board: Board
    releases: list[Release]
    obstacle: Cause | None


def _size(total: Amounts) -> int:
    return total.get("cpu", 0) + sum(amount for name, amount in total.items() if "/" in name)
