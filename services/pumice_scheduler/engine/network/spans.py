"""The fewest switches that take a number of pods. It is exact: a knapsack over the tree."""

import numpy as np

from pumice_scheduler.engine.network.fabric import Fabric
from pumice_scheduler.engine.nodes import Mask, Scores


class Spans:
    """A domain's table says how many pods it takes with 0, 1, 2 ... switches, and ends where all of them fit."""

    def __init__(self, fabric: Fabric, own_room: Scores, in_use: Mask, count: int) -> None:
        """A switch that is `in_use` costs nothing more."""
        self._fabric, self._count = fabric, count
        self._own: list[float] = own_room.tolist()
        self._room: list[float] = fabric.sums_beneath(own_room).tolist()
        self._cost: list[int] = (~in_use).astype(np.int64).tolist()
        # Nothing is known of the network between nodes under no switch, so they take only what is left over.
        top = fabric.top
        self._own[top] = min(self._own[top], max(0, count - (self._room[top] - self._own[top])))
        self._tables: dict[int, Scores] = {}

    def switches(self, domain: int) -> int:
        """For all the pods, or as many as fit."""
        return len(self._table(domain)) - 1

    def chosen(self, domain: int) -> Mask:
        """Those switches. Of equally few, it does without the roomiest ones."""
        chosen, table = np.zeros(len(self._fabric), np.bool_), self._table(domain)
        self._choose(domain, table[-1], len(table) - 1, chosen)
        chosen[self._fabric.top] &= self._own[self._fabric.top] > 0
        return chosen

    def _choose(self, domain: int, pods: float, switches: int, chosen: Mask) -> None:
        chosen[domain] = True
        switches -= self._cost[domain]
        children = self._children(domain)
        for child, rest in zip(children, reversed(self._running_tables(domain, children)[:-1]), strict=True):
            table = self._table(child)
            spent = next(k for k, room in enumerate(table) if room + rest[min(switches - k, len(rest) - 1)] >= pods)
            if share := min(pods, table[spent]):
                self._choose(child, share, spent, chosen)
                pods, switches = pods - share, switches - spent

    def _table(self, domain: int) -> Scores:
        if domain not in self._tables:
            children = self._children(domain)
            if any(self._fabric.children[child] for child in children):
                inside = self._running_tables(domain, children)[-1]
            else:
                free = self._own[domain] + sum(self._room[child] for child in children if not self._cost[child])
                inside = np.cumsum([free, *(self._room[child] for child in children if self._cost[child])])
            self._tables[domain] = self._cut(np.concatenate([np.zeros(self._cost[domain]), inside]))
        return self._tables[domain]

    def _children(self, domain: int) -> list[int]:
        """Roomiest first, and of equals the last by name."""
        children = (child for child in self._fabric.children[domain] if self._room[child])
        return sorted(children, key=lambda child: (self._room[child], child), reverse=True)

    def _running_tables(self, domain: int, children: list[int]) -> list[Scores]:
        """Of the domain's own nodes together with its last 0, 1, 2 ... children."""
        tables = [np.array([self._own[domain]], np.float64)]
        for child in reversed(children):
            tables.append(self._cut(_best_splits(self._table(child), tables[-1])))
        return tables

    def _cut(self, table: Scores) -> Scores:
        table = np.minimum(table, self._count)
        return table[: table.argmax() + 1]


def _best_splits(one: Scores, other: Scores) -> Scores:
    short, long = (one, other) if len(one) < len(other) else (other, one)
    best = np.zeros(len(short) + len(long) - 1)
    for spent, room in enumerate(short.tolist()):
        window = best[spent : spent + len(long)]
        np.maximum(window, long + room, out=window)
    return best
