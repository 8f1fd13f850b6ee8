"""The topology domains of a node label, and how many of some pods each of them has."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace

import numpy as np

from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.node_labels import label_codes
from pumice_scheduler.engine.nodes import Column, Mask, NodeTable, NodeView
from pumice_scheduler.engine.task_states import TaskState

NO_DOMAIN = 0
"""That of the nodes without the label. No pod is ever counted in it."""

_LAYOUTS_KEPT = 64
_GAUGES_KEPT = 256


@dataclass(frozen=True, eq=False, slots=True)
class Layout:
    of_row: Column
    """Each node's domain."""
    size: int
    """One more than the highest domain."""
    counted: Column
    """The same as `of_row`, but NO_DOMAIN for a node whose pods do not count."""
    eligible: Column
    """The domains with a node whose pods count."""
    unlabelled: Mask
    """The nodes that are in no domain."""


@dataclass(eq=False, slots=True)
class Crowd:
    """Some pods, placed or not, each with a weight."""

    weights: dict[Task, int] = field(default_factory=dict)
    gauges: dict[tuple[Layout, bool], Column] = field(default_factory=dict)
    """Sums by domain, by layout and by whether terminating pods count."""


class Domains:
    """Gauges are made on demand and then follow every move. Only so many are kept, and none once a node has changed."""

    def __init__(self, table: NodeTable) -> None:
        self._table = table
        self._stamp = table.info_stamp
        self._layouts: OrderedDict[Hashable, Layout] = OrderedDict()
        self._gauges: OrderedDict[tuple[Crowd, Layout, bool], None] = OrderedDict()

    def layout(self, key: str) -> Layout:
        return self._kept(key, lambda: self._lay_out(key))

    def partial_layout(self, key: str, name: Hashable, counting: Callable[[NodeView], Mask]) -> Layout:
        """One in which only some nodes count. `name` must stand for them."""

        def make() -> Layout:
            whole = self.layout(key)
            counted = np.where(counting(self._table.view()), whole.of_row, NO_DOMAIN)
            if np.array_equal(counted, whole.of_row):
                return whole
            return replace(whole, counted=counted, eligible=np.flatnonzero(np.bincount(counted)[1:]) + 1)

        return self._kept((key, name), make)

    def gauge(self, crowd: Crowd, layout: Layout, *, terminating: bool = True) -> Column:
        """The weight of the crowd's placed pods in each domain. Never write to it."""
        if (sums := crowd.gauges.get((layout, terminating))) is not None:
            self._gauges.move_to_end((crowd, layout, terminating))
            return sums
        placed = [task for task in crowd.weights if task.node and task.node.row >= 0]
        placed = [task for task in placed if terminating or task.state is not TaskState.RELEASING]
        rows = [task.node.row for task in placed if task.node]
        sums = np.bincount(layout.counted[rows], [crowd.weights[task] for task in placed], layout.size).astype(np.int64)
        sums[NO_DOMAIN] = 0
        crowd.gauges[layout, terminating] = sums
        self._gauges[crowd, layout, terminating] = None
        if len(self._gauges) > _GAUGES_KEPT:
            self._drop(*next(iter(self._gauges)))
        return sums

    def members_in(self, crowd: Crowd, layout: Layout, domain: int) -> list[Task]:
        """It looks through the crowd or through the domain's nodes, whichever is shorter."""
        rows = np.flatnonzero(layout.counted == domain).tolist()
        if len(rows) < len(crowd.weights):
            nodes = (self._table.rows[row] for row in rows)
            return [task for node in nodes if node for task in node.tasks if task in crowd.weights]
        inside = set(rows)
        return [task for task in crowd.weights if task.node and task.node.row in inside]

    def count(self, crowd: Crowd, task: Task, times: int) -> None:
        """Add a member to the gauges where it is now, or with `times` -1 take it off."""
        if not (crowd.gauges and task.node) or (row := task.node.row) < 0 or self._forget_if_stale():
            return
        weight, stays = times * crowd.weights[task], task.state is not TaskState.RELEASING
        for (layout, terminating), sums in crowd.gauges.items():
            if (stays or terminating) and (domain := layout.counted[row]):
                sums[domain] += weight

    def forget(self, crowd: Crowd) -> None:
        for layout, terminating in list(crowd.gauges):
            self._drop(crowd, layout, terminating)

    def _drop(self, crowd: Crowd, layout: Layout, terminating: bool) -> None:
        del self._gauges[crowd, layout, terminating], crowd.gauges[layout, terminating]

    def _forget_if_stale(self) -> bool:
        if self._stamp == self._table.info_stamp:
            return False
        self._stamp = self._table.info_stamp
        self._layouts.clear()
        for gauge in list(self._gauges):
            self._drop(*gauge)
        return True

    def _kept(self, name: Hashable, make: Callable[[], Layout]) -> Layout:
        self._table.sync()
        self._forget_if_stale()
        if layout := self._layouts.get(name):
            self._layouts.move_to_end(name)
            return layout
        layout = self._layouts[name] = make()
        if len(self._layouts) > _LAYOUTS_KEPT:
            self._layouts.popitem(last=False)
        return layout

    def _lay_out(self, key: str) -> Layout:
        codes = label_codes(self._table.view(), key)
        has_label = codes != 0
        values, numbers = np.unique(codes[has_label], return_inverse=True)
        of_row = np.full(len(codes), NO_DOMAIN, np.int64)
        of_row[has_label] = numbers + 1
        return Layout(of_row, len(values) + 1, of_row, np.arange(1, len(values) + 1), ~has_label)
