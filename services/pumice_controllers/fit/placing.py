"""Places a set of pods, all or none. Its cost grows with nodes times kinds of pod, never with the number of pods."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pumice.api.resources import format_amount
from pumice_controllers.fit.room import Room, bar
from pumice_controllers.fit.views import PODS, Need


class Seat(NamedTuple):
    node: str
    need: Need
    pods: int


class Misfit(NamedTuple):
    """The kind of pod that found too little room. As text, it says why with numbers."""

    need: Need
    wanted: int
    placed: int
    nodes: int
    causes: tuple[tuple[str, int], ...]
    """How many nodes each cause ruled out for the next pod. A node can be short of several resources."""

    def __str__(self) -> str:
        asked = ", ".join(f"{name} {format_amount(name, n)}" for name, n in self.need.requests.items() if name != PODS)
        pods = f"{self.placed} of {self.wanted} pods with {asked or 'no requests'} fit"
        if not self.nodes:
            return f"{pods}: there are no nodes"
        return f"{pods}; of {self.nodes} nodes, {', '.join(f'{count} {cause}' for cause, count in self.causes)}"


def place(room: Room, wanted: Mapping[Need, int]) -> list[Seat] | Misfit:
    """Leaves `room` as it was: see `occupy`.

    Seats are always right. With one kind of pod a Misfit is too; with several it is the verdict of a greedy search,
    which takes the kind with the fewest places first, and then tries again with the kind that failed in front.
    """
    kinds = [need for need, count in wanted.items() if count > 0]
    if len(kinds) > 1:
        kinds.sort(key=lambda need: sum(room.holds(node, need) for node in room.open_to(need.rules)))
    outcome = _place_in_order(room, kinds, wanted)
    if isinstance(outcome, Misfit) and outcome.need is not kinds[0]:
        kinds.remove(outcome.need)
        again = _place_in_order(room, [outcome.need, *kinds], wanted)
        return outcome if isinstance(again, Misfit) else again
    return outcome


def occupy(room: Room, seats: Iterable[Seat]) -> None:
    for seat in seats:
        room.take(*seat)


def vacate(room: Room, seats: Iterable[Seat]) -> None:
    for seat in seats:
        room.give(*seat)


def _place_in_order(room: Room, kinds: list[Need], wanted: Mapping[Need, int]) -> list[Seat] | Misfit:
    seats: list[Seat] = []
    try:
        for need in kinds:
            left = wanted[need]
            # The tightest nodes first, which keeps whole nodes for whoever comes next.
            places = sorted((count, node) for node in room.open_to(need.rules) if (count := room.holds(node, need)))
            for count, node in places:
                seats.append(Seat(node, need, min(count, left)))
                room.take(*seats[-1])
                if (left := left - count) <= 0:
                    break
            else:
                return Misfit(need, wanted[need], wanted[need] - left, len(room.nodes), _causes(room, need))
        return seats
    finally:
        vacate(room, seats)


def _causes(room: Room, need: Need) -> tuple[tuple[str, int], ...]:
    causes: Counter[str] = Counter()
    usable = set(room.open_to(need.rules))
    for name, node in room.nodes.items():
        if name not in usable:
            causes[str(bar(node, need.rules))] += 1
            continue
        free = room.free(name)
        for resource, amount in need.requests.items():
            if free.get(resource, 0) < amount:
                causes[f"short of {resource}"] += 1
    return tuple(sorted(causes.items(), key=lambda cause: (-cause[1], cause[0])))
