"""Who holds what of each node's cards. It follows the pods, so there is nothing else to keep across a restart."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from pumice_scheduler.engine.inputs import NodeInfo
from pumice_scheduler.engine.jobs import OCCUPANCY, Task
from pumice_scheduler.engine.nodes import Node, NodeTable, Occupancy
from pumice_scheduler.plugins.deviceshare.nvidia.cards import NO_CARDS, Card, Cards, Demand, Inventory, Slice
from pumice_scheduler.plugins.deviceshare.nvidia.scheme import Scheme


class Holding(NamedTuple):
    slices: tuple[Slice, ...]
    occupancy: Occupancy
    marks: frozenset[Hashable]


class Outlook(NamedTuple):
    now: Cards
    """For a pod that starts now: it needs room beside the pods that are leaving, and later beside the expected."""
    later: Cards
    """Once those have gone and these have come."""


@dataclass(slots=True)
class _Sheet:
    info: NodeInfo | None
    inventory: Inventory
    outlook: Outlook | None = None


class Ledger:
    def __init__(self, table: NodeTable, scheme: Scheme) -> None:
        self._table, self._scheme = table, scheme
        self._holdings: dict[Node, dict[Task, Holding]] = {}
        self._sheets: dict[int, _Sheet] = {}
        """By row, so that those of nodes that have gone do not pile up."""

    def add(self, task: Task, node: Node) -> Holding | None:
        if not (slices := self._scheme.held(task)):
            return None
        holding = Holding(slices, OCCUPANCY[task.state], self._scheme.marks(task.info))
        self._holdings.setdefault(node, {})[task] = holding
        self._outdate(node)
        return holding

    def remove(self, task: Task, node: Node) -> None:
        if (holdings := self._holdings.get(node)) and holdings.pop(task, None):
            self._outdate(node)
            if not holdings:
                del self._holdings[node]

    def reread_nodes(self) -> None:
        self._sheets.clear()
        for node in filter(None, self._table.rows):
            self._table.touch(node)

    def holdings(self, node: Node) -> Mapping[Task, Holding]:
        return self._holdings.get(node, {})

    def inventory(self, node: Node) -> Inventory:
        return self._sheet(node).inventory

    def outlook(self, node: Node, demand: Demand | None = None) -> Outlook:
        """As a pod with this demand sees the cards."""
        if demand and demand.shuns:
            return self._outlook(node, demand)
        sheet = self._sheet(node)
        sheet.outlook = sheet.outlook or self._outlook(node, None)
        return sheet.outlook

    def cards(self, node: Node, holdings: Iterable[Holding], demand: Demand | None) -> Cards:
        """As they would be with these holdings alone."""
        inventory, holdings = self.inventory(node), list(holdings)
        cards = inventory.holding(each for holding in holdings for each in holding.slices)
        if not (demand and (marks := self._scheme.shunned_on(inventory, demand))):
            return cards
        shunned = {each.card for holding in holdings if holding.marks & marks for each in holding.slices}
        return tuple(card._replace(shunned=name in shunned) for name, card in zip(inventory.ids, cards, strict=True))

    def _outlook(self, node: Node, demand: Demand | None) -> Outlook:
        holdings = self.holdings(node).values()
        later = self.cards(node, (each for each in holdings if each.occupancy is not Occupancy.LEAVING), demand)
        if not any(each.occupancy is Occupancy.LEAVING for each in holdings):
            return Outlook(later, later)
        now = self.cards(node, (each for each in holdings if each.occupancy is not Occupancy.EXPECTED), demand)
        return Outlook(tuple(map(Card.at_its_fullest, now, later)), later)

    def _sheet(self, node: Node) -> _Sheet:
        sheet = self._sheets.get(node.row)
        if sheet is None or sheet.info is not node.info or node.info is None:
            sheet = _Sheet(node.info, self._scheme.inventory(node.info) if node.info else NO_CARDS)
            if node.row >= 0:
                self._sheets[node.row] = sheet
        return sheet

    def _outdate(self, node: Node) -> None:
        if sheet := self._sheets.get(node.row):
            sheet.outlook = None
