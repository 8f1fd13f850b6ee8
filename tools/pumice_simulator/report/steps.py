"""Amounts that change in steps, and their means over time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Holding = tuple[float, float | None, float]
"""From when, until when (None: for good), and how much."""


class Window(NamedTuple):
    start: float
    end: float

    @property
    def length(self) -> float:
        return self.end - self.start


@dataclass(frozen=True)
class Steps:
    """`values[i]` holds from `times[i]` until the next time. The times rise, from minus infinity."""

    times: Floats
    values: Floats

    @classmethod
    def summing(cls, holdings: Iterable[Holding]) -> Self:
        # Summed before they become floats, so that what is given back leaves exactly nothing.
        changes: dict[float, float] = {-np.inf: 0}
        for since, until, amount in holdings:
            if until is None or until > since:
                changes[since] = changes.get(since, 0) + amount
                if until is not None:
                    changes[until] = changes.get(until, 0) - amount
        times = sorted(changes)
        totals = np.cumsum(np.array([changes[time] for time in times], dtype=object))
        return cls(np.array(times), totals.astype(np.float64))

    @classmethod
    def through(cls, points: Sequence[tuple[float, float]]) -> Self:
        """0 until the first point. Of several values for one time, the last holds."""
        values = {-np.inf: 0.0} | dict(points)
        return cls(np.array(list(values)), np.array(list(values.values()), dtype=np.float64))

    @classmethod
    def constant(cls, value: float) -> Self:
        return cls.through([(-np.inf, value)])

    def at(self, times: Floats) -> Floats:
        return self.values[np.searchsorted(self.times, times, side="right") - 1]

    def last(self, window: Window) -> float:
        return float(self.at(np.array([window.end]))[0])

    def peak(self, window: Window) -> float:
        return float(self.at(self._corners(np.array(window))).max())

    def mean(self, window: Window) -> float:
        """Of a window without length, the value once its one instant has settled."""
        return float(self.means(window, 1)[0])

    def means(self, window: Window, parts: int) -> Floats:
        """The mean in each of so many equal parts of the window."""
        edges = np.linspace(window.start, window.end, parts + 1)
        if not np.diff(edges).all():
            return np.full(parts, self.last(window))
        corners = self._corners(edges)
        areas = self.at(corners[:-1]) * np.diff(corners)
        return np.add.reduceat(areas, np.searchsorted(corners, edges[:-1])) / np.diff(edges)

    def stretches(self) -> Iterator[tuple[float, float | None]]:
        """From when until when the amount is above 0."""
        turns = self.times[np.flatnonzero(np.diff(self.values > 0, prepend=False))].tolist()
        return zip_longest(turns[::2], turns[1::2])

    def capped(self, limit: "Steps") -> "Steps":
        times = np.union1d(self.times, limit.times)
        return Steps(times, np.minimum(self.at(times), limit.at(times)))

    def floored(self, least: "Steps") -> "Steps":
        times = np.union1d(self.times, least.times)
        return Steps(times, np.maximum(self.at(times), least.at(times)))

    def during(self, condition: "Steps") -> "Steps":
        """0 wherever the condition is."""
        times = np.union1d(self.times, condition.times)
        return Steps(times, self.at(times) * (condition.at(times) > 0))

    def over(self, whole: "Steps") -> "Steps":
        """0 wherever the whole is."""
        times = np.union1d(self.times, whole.times)
        divisors = whole.at(times)
        return Steps(times, np.divide(self.at(times), divisors, out=np.zeros(len(times)), where=divisors > 0))

    def scaled(self, factor: float) -> "Steps":
        return Steps(self.times, self.values * factor)

    def _corners(self, edges: Floats) -> Floats:
        return np.union1d(edges, self.times[(self.times > edges[0]) & (self.times < edges[-1])])


def ratio(part: Steps, whole: Steps, window: Window) -> float | None:
    """Of the two means. None if there is nothing of the whole."""
    divisor = whole.mean(window)
    return part.mean(window) / divisor if divisor else None
