"""How shared cards were used. Two halves of two cards and one whole card are alike to `utilisation`, but not here."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from pumice_simulator.hardware.shared_cards import in_annotations, registered
from pumice_simulator.history import History
from pumice_simulator.report.steps import Holding, Steps, Window, ratio

_WHOLE = 10**9  # parts are whole numbers, so that what is given back leaves exactly nothing


class Fractions(NamedTuple):
    """Of all the cards."""

    mean: float
    peak: float
    at_end: float


@dataclass(frozen=True)
class CardUse:
    cards: int
    allocated: Fractions
    """Each pod counts with its part of a card."""
    occupied: Fractions
    """A card with any pod on it counts whole."""


def card_use(history: History, window: Window) -> dict[str, CardUse]:
    """By GPU or NPU, for those of which some node shares its cards."""
    known: dict[tuple[str | None, str], tuple[str, int]] = {}
    there: defaultdict[str, list[Holding]] = defaultdict(list)
    for node in history.nodes:
        for kind, cards in (registered(node.info) if node.info else {}).items():
            known |= {(node.name, name): (kind, max(1, card.size)) for name, card in cards.items()}
            there[kind].append((node.arrived, None, _WHOLE * len(cards)))
    held: dict[str, defaultdict[tuple[str | None, str], list[Holding]]] = {kind: defaultdict(list) for kind in there}
    for pod in history.pods if known else ():
        if pod.started is None:
            continue
        for each in in_annotations(pod.annotations, pod.requests):
            if (card := (pod.node, each.card)) in known:
                kind, size = known[card]
                held[kind][card].append((pod.started, pod.ended, int(min(each.amount, size)) * _WHOLE // size))
    found = {}
    for kind in sorted(there):
        whole, by_card = Steps.summing(there[kind]), held[kind].values()
        allocated = Steps.summing(part for parts in by_card for part in parts)
        occupied = Steps.summing(stretch for parts in by_card for stretch in _stretches(parts))
        count = round(whole.last(window) / _WHOLE)
        found[kind] = CardUse(count, _fractions(allocated, whole, window), _fractions(occupied, whole, window))
    return found


def _stretches(parts: list[Holding]) -> Iterator[Holding]:
    """The times in which one card had any pod, without overlaps."""
    covered = -math.inf
    for since, until, _ in sorted(parts, key=lambda part: part[0]):
        yield max(since, covered), until, _WHOLE
        if until is None:
            return
        covered = max(covered, until)


def _fractions(used: Steps, whole: Steps, window: Window) -> Fractions:
    fraction = used.over(whole)
    return Fractions(ratio(used, whole, window) or 0.0, fraction.peak(window), fraction.last(window))
