"""The tree laid over the node table, so that all domains are measured at once."""

from collections.abc import Iterable, Iterator

import numpy as np

from pumice_scheduler.engine.facts.catalog import Catalog
from pumice_scheduler.engine.facts.hypernodes import HyperNodeInfo
from pumice_scheduler.engine.network.tree import Tree, build_tree
from pumice_scheduler.engine.nodes import Column, Mask, Node, NodeTable, Scores

_HIGHEST_TIER = 2**62


class Fabric:
    """Domains go by number, lowest tier first and then by name, with the top last.

    Nodes that hang on the same switches form a cell. Sums go by way of cells, since there are few of those.
    """

    def __init__(self, tree: Tree, table: NodeTable) -> None:
        self.tree, self._table = tree, table
        self._use: dict[str, tuple[Column, Column]] = {}
        """By resource: what was seen on each node, and its sums by cell."""
        self._use_stamp = table.stamp
        self.domains = [*tree.domains.values(), tree.top]
        self.top = len(self.domains) - 1
        numbers = {domain: number for number, domain in enumerate(self.domains)}
        self.numbers = {domain.name: number for domain, number in numbers.items()}
        self.tiers: Column = np.array([min(each.tier, _HIGHEST_TIER) for each in self.domains], np.int64)
        self.parents: Column = np.array([numbers[each.parent or each] for each in self.domains], np.int64)
        self.children = [[numbers[child] for child in each.children] for each in self.domains]
        self.has_nodes: Mask = np.array([bool(each.nodes) for each in self.domains], np.bool_)
        lineages = [list(self._lineage(number)) for number in range(len(self.domains))]
        self.levels = max(map(len, lineages))
        self._lower, self._upper = _pairs(lineages)
        owners: dict[str, tuple[int, ...]] = {}
        for number, domain in enumerate(self.domains):
            for name in domain.own_nodes:
                owners[name] = (*owners.get(name, ()), number)
        cells: dict[tuple[int, ...], int] = {}
        self.cell_of_row: Column = np.array(
            [cells.setdefault(owners[node.name] if node else (), len(cells)) for node in table.rows], np.int64
        )
        self.cell_count = len(cells)
        self._owned_cells, self._owners = _pairs(cells)
        self.cells, self.holders = _pairs(sorted({up for own in cell for up in lineages[own]}) for cell in cells)
        """Pairs of a cell and a domain that has it, by cell and then by domain."""

    def __len__(self) -> int:
        return len(self.domains)

    def sums(self, by_row: Column | Scores) -> Scores:
        return self._add_up(by_row, self.cells, self.holders)

    def use(self, name: str) -> Scores:
        """How much of a resource is used in each domain. It is kept current at the cost of the nodes that changed."""
        table = self._table
        if self._use_stamp != table.stamp:
            table.sync()
            rows, self._use_stamp = table.changed_since(self._use_stamp), table.stamp
            nodes, cells = table.view(rows), self.cell_of_row[rows]
            for each, (seen, by_cell) in self._use.items():
                used = nodes.used(each)
                np.add.at(by_cell, cells, used - seen[rows])
                seen[rows] = used
        if name not in self._use:
            seen, by_cell = self._use[name] = table.view().used(name).copy(), np.zeros(self.cell_count, np.int64)
            np.add.at(by_cell, self.cell_of_row, seen)
        return np.bincount(self.holders, self._use[name][1][self.cells], len(self)).astype(np.float64)

    def own_sums(self, by_row: Column | Scores) -> Scores:
        """Over the nodes that are in no child."""
        return self._add_up(by_row, self._owned_cells, self._owners)

    def sums_beneath(self, by_domain: Scores) -> Scores:
        """Over each domain and its descendants."""
        return np.bincount(self._upper, by_domain[self._lower], len(self)).astype(np.float64)

    def beneath(self, domain: int) -> Mask:
        """It and its descendants."""
        return self._marked(self._lower[self._upper == domain], len(self))

    def widest(self, among: Mask) -> Mask:
        """Those whose parent is not among them."""
        widest: Mask = among & ~among[self.parents]
        widest[self.top] = among[self.top]
        return widest

    def rows_of(self, domain: int) -> Mask:
        return self._marked(self.cells[self.holders == domain], self.cell_count)[self.cell_of_row]

    def own_rows_of(self, domains: Mask) -> Mask:
        return self._marked(self._owned_cells[domains[self._owners]], self.cell_count)[self.cell_of_row]

    def shares(self, nodes: Iterable[Node]) -> Scores:
        """For each domain, which part of the nodes' cells it has: 0 if none, and 1 if all."""
        cells = self._marked(self.cell_of_row[[node.row for node in nodes]], self.cell_count)
        held = np.bincount(self.holders, cells[self.cells], len(self)).astype(np.float64)
        return held / max(1, int(np.count_nonzero(cells)))

    def describe(self, domain: int) -> str:
        return self.domains[domain].name or "the cluster"

    def _add_up(self, by_row: Column | Scores, cells: Column, domains: Column) -> Scores:
        by_cell = np.bincount(self.cell_of_row, by_row, self.cell_count)
        return np.bincount(domains, by_cell[cells], len(self)).astype(np.float64)

    def _lineage(self, domain: int) -> Iterator[int]:
        while domain != self.top:
            yield domain
            domain = int(self.parents[domain])
        yield domain

    @staticmethod
    def _marked(chosen: Column, size: int) -> Mask:
        mask = np.zeros(size, np.bool_)
        mask[chosen] = True
        return mask


def _pairs(lists: Iterable[Iterable[int]]) -> tuple[Column, Column]:
    """For every item, the position of its list, and itself."""
    pairs = np.array([(position, item) for position, items in enumerate(lists) for item in items], np.int64)
    positions, items = np.ascontiguousarray(pairs.reshape(-1, 2).T)
    return positions, items


class Network:
    """Builds the fabric when it is asked for, and again only after a change to HyperNodes, nodes or their labels."""

    def __init__(self, catalog: Catalog, table: NodeTable) -> None:
        self.hyper_nodes, self._table = catalog[HyperNodeInfo], table
        self._fabric: Fabric | None = None
        self._version = self._stamp = -1
        self._nodes: list[tuple[str, dict[str, str]] | None] = []

    @property
    def is_known(self) -> bool:
        """Whether there are HyperNodes, and they can be trusted."""
        return bool(self.hyper_nodes.by_namespace) and self.hyper_nodes.readable

    def fabric(self) -> Fabric:
        table, shelf = self._table, self.hyper_nodes
        table.sync()
        if self._stamp != table.info_stamp:
            nodes = [(node.name, node.info.labels) if node and node.info else None for node in table.rows]
            if nodes != self._nodes:
                self._fabric = None
            self._nodes, self._stamp = nodes, table.info_stamp
        if self._fabric is None or self._version != shelf.version:
            tree = build_tree(shelf.of("").values(), dict(filter(None, self._nodes)))
            self._fabric, self._version = Fabric(tree, table), shelf.version
        return self._fabric
