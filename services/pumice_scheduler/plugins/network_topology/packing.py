"""Scores network domains by how full some pods would leave them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pumice_scheduler.engine.network.fabric import Fabric, Network
from pumice_scheduler.engine.network.zones import CellTaste
from pumice_scheduler.engine.nodes import Column, NodeTable, Scores
from pumice_scheduler.engine.resources import Resources

# Tiers that are further above the lowest weigh the same, so that no power overflows.
_MOST_STEPS = 30

Weighed = tuple[tuple[str, int], ...]
"""The requests of the resources that have a weight."""


class _Layers(NamedTuple):
    """For each cell and tier at which it has a domain: that domain, and the tier's part of the score."""

    cells: Column
    domains: Column
    parts: Scores


class Packing:
    def __init__(self, table: NodeTable, weight: int, weights: dict[str, int], fading: float) -> None:
        self._table, self._points, self._fading = table, 100.0 * weight, fading
        self._weights = {name: each for name, each in weights.items() if each}
        self._sized: tuple[Fabric, int] | None = None
        self._sizes: dict[str, Scores] = {}
        self._layers: tuple[Fabric, _Layers] | None = None

    def weighed(self, requests: Resources) -> Weighed:
        return tuple([(name, requests[name]) for name in self._weights if name in requests])

    def of_domains(self, fabric: Fabric, requests: Resources) -> Scores | None:
        weighed = self.weighed(requests)
        return self._points * self._fullness(fabric, weighed) if weighed and self._points else None

    def of_cells(self, fabric: Fabric, weighed: Weighed) -> Scores:
        """The mean over a cell's tiers, each lighter than the one below. A tier without a domain counts as full."""
        if self._layers is None or self._layers[0] is not fabric:
            self._layers = fabric, self._layers_of(fabric)
        cells, domains, parts = self._layers[1]
        emptiness = np.bincount(cells, parts * (1 - self._fullness(fabric, weighed))[domains], fabric.cell_count)
        return (self._points * (1 - emptiness)).astype(np.float64)

    def _fullness(self, fabric: Fabric, weighed: Weighed) -> Scores:
        """From 0 to 1, and 0 where the pods do not fit."""
        nodes = self._table.view()
        if self._sized != (fabric, self._table.offer_stamp):
            self._sized, self._sizes = (fabric, self._table.offer_stamp), {}
        total, overflows = np.zeros(len(fabric)), np.zeros(len(fabric), np.bool_)
        for name, amount in weighed:
            if name not in self._sizes:
                self._sizes[name] = np.maximum(fabric.sums(nodes.allocatable(name)), 1)
            fraction = (fabric.use(name) + float(amount)) / self._sizes[name]
            overflows |= fraction > 1
            total += self._weights[name] * fraction
        return np.where(overflows, 0.0, total / sum(self._weights[name] for name, _ in weighed))

    def _layers_of(self, fabric: Fabric) -> _Layers:
        steps = np.minimum(fabric.tiers - fabric.tiers[0], _MOST_STEPS)
        whole = (self._fading ** np.arange(steps[fabric.top] + 1)).sum()
        cells, steps = fabric.cells, steps[fabric.holders]
        first = np.unique(cells * (_MOST_STEPS + 1) + steps, return_index=True)[1]
        return _Layers(cells[first], fabric.holders[first], self._fading ** steps[first] / whole)


@dataclass(frozen=True)
class PackingTaste(CellTaste):
    packing: Packing
    network: Network
    weighed: Weighed

    def by_cell(self) -> tuple[Scores, Column]:
        fabric = self.network.fabric()
        return self.packing.of_cells(fabric, self.weighed), fabric.cell_of_row
