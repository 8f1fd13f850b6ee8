"""What making room for a pod would cost on each node, guessed for all nodes at once.

A cost is one int64: the price of the gangs broken, then the highest rank, the number of pods, and their order. A gang's
price is how many like it would have to break for all the pods that still lack room. So one gang that frees many nodes
is cheaper than many that free one each, and among gangs of which it takes equally many, the rank decides.
"""

from typing import TypeVar

import numpy as np

from pumice_scheduler.actions.eviction.stock import future_idle
from pumice_scheduler.actions.eviction.victims import Victims
from pumice_scheduler.engine.nodes import Column, Mask
from pumice_scheduler.engine.shapes import Shape

N = TypeVar("N", int, Column)

NO_WAY = 2**63 - 1
_ORDER_BITS, _PODS_BITS, _RANK_BITS, _PRICE_BITS = 20, 13, 11, 18
PRICE_SHIFT = _ORDER_BITS + _PODS_BITS + _RANK_BITS
_LIMITS = [2**bits - 1 for bits in (_PRICE_BITS, _RANK_BITS, _PODS_BITS, _ORDER_BITS)]


def packed(price: int, rank: int, pods: int, order: int) -> int:
    return _pack(*map(min, (price, rank, pods, order), _LIMITS))


def _pack(price: N, rank: N, pods: N, order: N) -> N:
    return price << PRICE_SHIFT | rank << (_ORDER_BITS + _PODS_BITS) | pods << _ORDER_BITS | order


class Estimates:
    """For one shape. The candidates are taken as lots: the pods of one job on one node."""

    def __init__(self, victims: Victims, shape: Shape, eligible: Mask) -> None:
        stock, pods = victims.stock, victims.stock.pods
        nodes = stock.cycle.state.nodes.view()
        self._victims, self._node_count = victims, len(nodes)
        offered = (victims.breakable | (pods.spare_of_job > 0))[pods.job_of]
        numbers = np.flatnonzero(victims.open & offered & (pods.row_of >= 0) & eligible[pods.row_of])
        numbers = numbers[np.argsort(pods.row_of[numbers], kind="stable")]
        rows, jobs = pods.row_of[numbers], pods.job_of[numbers]
        lots = _run_starts(rows * len(pods.size_of_job) + jobs)
        self._job, self._row, self._order = jobs[lots], rows[lots], numbers[lots]
        self._by_node = _run_starts(self._row)
        self._rows = self._row[self._by_node]
        self._lots_needed = np.zeros(len(self._rows))
        self._hopeless = np.zeros(len(self._rows), np.bool_)
        self.lacks_room = np.zeros(len(nodes), np.bool_)
        slots = np.full(len(lots), np.inf)
        for name, amount in shape.requests.items():
            idle = future_idle(nodes, name)
            self.lacks_room |= idle < float(amount)
            if len(lots):
                held = np.add.reduceat(pods.request(name)[numbers], lots)
                slots = np.minimum(slots, (idle[self._row] + held) // float(amount))
                lack = float(amount) - idle[self._rows]
                largest = np.maximum(np.maximum.reduceat(held, self._by_node), 1)
                self._lots_needed = np.maximum(self._lots_needed, np.ceil(lack / largest))
                self._hopeless |= np.add.reduceat(held, self._by_node) * (1 + 1e-9) < lack
        useful = np.repeat(~self._hopeless, np.diff(self._by_node, append=len(lots)))
        self._yield = np.bincount(self._job, np.maximum(slots, 1) * useful, len(pods.size_of_job))

    def prices(self, lacking: int) -> Column:
        """By job."""
        return np.ceil(lacking / np.maximum(self._yield, 1)).astype(np.int64)

    def costs(self, prices: Column) -> Column:
        """By node. NO_WAY where the candidates are too few."""
        costs = np.full(self._node_count, NO_WAY, np.int64)
        if not len(self._rows):
            return costs
        victims, starts, job = self._victims, self._by_node, self._job
        pods = victims.stock.pods
        doomed = np.zeros(len(prices), np.bool_)
        doomed[list(victims.broken.values())] = True
        breaks, counts = ~(doomed | (pods.spare_of_job > 0))[job], ~doomed[job]
        price = prices[job] * breaks
        rank = (victims.stock.rank_of_job[job] + 1) * counts
        size = np.where(breaks, pods.size_of_job[job], counts)
        of_cheapest = np.minimum.reduceat(_packed(price, rank, size, self._order), starts)
        needed = np.maximum(self._lots_needed, 1).astype(np.int64)
        of_some = of_cheapest + (np.minimum((of_cheapest >> PRICE_SHIFT) * (needed - 1), _LIMITS[0]) << PRICE_SHIFT)
        of_all = _packed(
            np.add.reduceat(price, starts),
            np.maximum.reduceat(rank, starts),
            np.add.reduceat(size, starts),
            np.minimum.reduceat(self._order, starts),
        )
        needs_all = needed >= np.diff(starts, append=len(job))
        costs[self._rows] = np.where(self._hopeless, NO_WAY, np.where(needs_all, of_all, of_some))
        return costs


def _packed(*fields: Column) -> Column:
    clamped: list[Column] = [np.minimum(field, limit) for field, limit in zip(fields, _LIMITS, strict=True)]
    return _pack(*clamped)


def _run_starts(values: Column) -> Column:
    return np.flatnonzero(np.diff(values, prepend=-1))
