"""Whom to evict so that a queue's card quota has room."""

from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.nodes import Node, NodeTable
from pumice_scheduler.engine.obstruction import Rank
from pumice_scheduler.plugins.model_limits.ledger import Ledger, Shortage
from pumice_scheduler.plugins.model_limits.models import Cards, model_of


class OverQuota:
    """An Obstruction."""

    def __init__(self, table: NodeTable, ledger: Ledger, queue: str, cards: Cards) -> None:
        self._table, self._ledger, self._queue, self._cards = table, ledger, queue, cards
        self._seen: tuple[int, Rank] | None = None
        self._removable: dict[Shortage, dict[Task, int]] = {}

    def __call__(self, node: Node, rank: Rank) -> list[Task] | None:
        if node.info is None:
            return None
        gone: dict[Task, None] = {}
        for resource, count in self._cards:
            free = node.info.allocatable.get(resource, 0) - node.used.get(resource, 0)
            is_full = free - node.change_ahead.get(resource, 0) < count
            for shortage in self._ledger.shortages(self._queue, model_of(node.info, resource), count):
                holders = self._cheapest_first(shortage, rank)
                lacking = shortage.used + count - shortage.limit - sum(holders.get(task, 0) for task in gone)
                # On a full node, its own pods give back quota and room at once.
                here = [task for task in holders if task.node is node] if is_full else []
                for task in (*here, *holders):
                    if lacking > 0 and task not in gone:
                        gone[task] = None
                        lacking -= holders[task]
                if lacking > 0:
                    return None
        return list(gone)

    def _cheapest_first(self, shortage: Shortage, rank: Rank) -> dict[Task, int]:
        """All nodes of a model ask the same."""
        if self._seen != (self._table.stamp, rank):
            self._seen, self._removable = (self._table.stamp, rank), {}
        if shortage not in self._removable:
            holders = self._ledger.holders(shortage)
            ranks = {task: cost for task in holders if (cost := rank(task)) is not None}
            order = sorted(ranks, key=lambda task: (ranks[task], task.info.key))
            self._removable[shortage] = {task: holders[task] for task in order}
        return self._removable[shortage]
