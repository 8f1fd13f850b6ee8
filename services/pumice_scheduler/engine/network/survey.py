"""How many of some pods each domain could take. The figures are upper bounds, so no domain is ruled out wrongly."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from pumice_scheduler.engine.network.fabric import Fabric
from pumice_scheduler.engine.network.spans import Spans
from pumice_scheduler.engine.nodes import Column, Mask, Scores
from pumice_scheduler.engine.resources import Resources, Tally, add
from pumice_scheduler.engine.shapes import Shape

# Sums of bytes are floats here, and a rounding error must not rule out what fits exactly.
_SLACK = 1 + 1e-9
_MOST_THRESHOLDS = 6


class Supply(Protocol):
    """What the nodes offer, be it now, after evictions or when they are empty."""

    def room(self, shape: Shape) -> Column | Scores:
        """For how many such pods, by node."""

    def amounts(self, name: str) -> Column | Scores: ...


class Lot(NamedTuple):
    """Pods that are placed all or none: a lone pod, or a subgroup with a topology."""

    pods: tuple[tuple[Shape, int], ...]
    tier: int | None = None
    """The highest that they may span."""

    @property
    def size(self) -> int:
        return sum(count for _, count in self.pods)


class Need(NamedTuple):
    lots: tuple[tuple[Lot, int], ...]
    """All that wait."""
    least: int
    """Fewer pods are of no use."""

    def shapes(self) -> Counter[Shape]:
        shapes: Counter[Shape] = Counter()
        for lot, times in self.lots:
            for shape, count in lot.pods:
                shapes[shape] += count * times
        return shapes

    def requests(self) -> Tally:
        requests: Tally = {}
        for shape, count in self.shapes().items():
            add(requests, shape.requests, count)
        return requests


class Survey:
    def __init__(self, fabric: Fabric, supply: Supply, need: Need) -> None:
        self.fabric, self.supply, self.need = fabric, supply, need
        self._shapes = need.shapes()
        self._slots: dict[Shape, Scores] = {}
        demands = {}
        for shape, count in self._shapes.items():
            self._slots[shape] = fabric.sums(supply.room(shape))
            demands[shape] = count / room if (room := self._slots[shape][fabric.top]) else 0
        self.main_shape = max(demands, key=demands.__getitem__)
        """The one that takes the largest part of its room, of those that have any."""
        self.slots = self._slots[self.main_shape]
        self.placeable = self._placeable()
        self.fits: Mask = self.placeable >= need.least

    def tightness(self) -> list[Scores]:
        """Sort keys: the least room, and then the least around it, so that large domains stay whole."""
        keys = [self.slots]
        for _ in range(self.fabric.levels - 2):
            keys.append(keys[-1][self.fabric.parents])
        return keys

    def spans(self, home: int, in_use: Mask) -> Spans:
        """Where it can, it counts only the room that takes whole subgroups."""
        count = max(1, round(sum(self._as_main(shape) * count for shape, count in self._shapes.items())))
        room = self._own_room
        largest = max((lot for lot, _ in self.need.lots), key=lambda lot: lot.size)
        if (grain := round(sum(self._as_main(shape) * count for shape, count in largest.pods))) > 1:
            whole = room // grain * grain
            room = whole if self.fabric.sums_beneath(whole)[home] >= count else room
        return Spans(self.fabric, room, in_use, count)

    @cached_property
    def _own_room(self) -> Scores:
        return self.fabric.own_sums(self.supply.room(self.main_shape))

    def _as_main(self, shape: Shape) -> float:
        """How many pods of the main shape one of this is as large as, going by the room that each has."""
        room = self._slots[shape][self.fabric.top]
        return float(self.slots[self.fabric.top] / room) if room else 0.0

    def _placeable(self) -> Scores:
        bounds = [
            np.add.reduce([np.minimum(self._whole_lots(lot), times) * lot.size for lot, times in self.need.lots]),
            np.add.reduce([np.minimum(self._slots[shape], count) for shape, count in self._shapes.items()]),
        ]
        for name in self.need.requests() if len(self._shapes) > 1 else ():
            asked = np.repeat([float(each.requests.get(name, 0)) for each in self._shapes], [*self._shapes.values()])
            offered = self.fabric.sums(self.supply.amounts(name)) * _SLACK
            bounds.append(np.searchsorted(np.sort(asked).cumsum(), offered, side="right"))
        least: Scores = np.minimum.reduce(bounds)
        return least

    def _whole_lots(self, lot: Lot) -> Scores:
        fabric = self.fabric
        lots: Scores = np.minimum.reduce([self._slots[shape] // count for shape, count in lot.pods])
        if lot.tier is None:
            return lots
        allowed = fabric.tiers <= lot.tier
        return np.where(allowed, lots, np.minimum(lots, fabric.sums_beneath(lots * fabric.widest(allowed))))


def slots(requests: Resources, amounts: Callable[[str], Scores]) -> Scores:
    """For how many such pods each node has the resources."""
    each = [amounts(name) * _SLACK / float(amount) for name, amount in requests.items()]
    least: Scores = np.floor(np.minimum.reduce(each))
    return least


def thresholds(values: Column) -> list[int]:
    """A few of the values, evenly spread from the lowest to the highest."""
    distinct = np.unique(values)
    picks = np.linspace(0, len(distinct) - 1, min(len(distinct), _MOST_THRESHOLDS)).round().astype(np.int64)
    picked: list[int] = distinct[picks].tolist()
    return picked


def in_order(among: Mask, *keys: Column | Scores | Mask) -> list[int]:
    """The domains by these keys, lowest first, and then by tier and name."""
    domains = np.flatnonzero(among)
    ordered: list[int] = domains[np.lexsort([key[domains] for key in reversed(keys)])].tolist()
    return ordered
