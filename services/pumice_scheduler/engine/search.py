"""Finds the node for a pod, or says why there is none."""

import heapq
from collections import Counter, deque
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from pumice_scheduler.engine.jobs import Task, TaskState
from pumice_scheduler.engine.nodes import Column, Mask, NodeTable, NodeView
from pumice_scheduler.engine.policy import Policy
from pumice_scheduler.engine.ranking import FITS, FITS_NOW, UNFIT, Rankings, amounts, as_rank
from pumice_scheduler.engine.reasons import Change, Wait, tally
from pumice_scheduler.engine.resources import PODS, quantity
from pumice_scheduler.engine.shapes import Shape
from pumice_scheduler.engine.stopwatch import Stopwatch
from pumice_scheduler.engine.trial import Trial

# Looking ahead by n pods scores up to n x n cells, so beyond this it costs more per pod than it saves.
_LONGEST_PLAN = 64


class Aim(Enum):
    BEST_SCORE = auto()
    TIGHTEST = auto()
    """The node with the least room left, whatever the plugins prefer."""


class _Spot(NamedTuple):
    row: int
    state: TaskState


@dataclass(slots=True)
class _Plan:
    """Where the next pods of a shape go, for as long as nothing else happens to any node."""

    shape: Shape
    aim: Aim
    spots: deque[_Spot]
    stamp: int


class NodeSearch:
    def __init__(self, table: NodeTable, policy: Policy, stopwatch: Stopwatch) -> None:
        self.rankings = Rankings(table, policy, stopwatch)
        self._table, self._policy = table, policy
        self._plan: _Plan | None = None

    def place(self, trial: Trial, task: Task, twins: int = 1, aim: Aim = Aim.BEST_SCORE) -> bool:
        """Place a task if any node fits. `twins` is how many of its shape may follow: it changes only the cost."""
        plan = self._nomination(task) or self._plan
        if not (
            plan and plan.spots and plan.shape is task.shape and plan.aim is aim and plan.stamp == self._table.stamp
        ):
            count = 1 if self._policy.twins_interfere(task.shape) else min(twins, _LONGEST_PLAN)
            find = self._best_spots if aim is Aim.BEST_SCORE else self._tightest_spots
            plan = self._plan = _Plan(task.shape, aim, deque(find(task.shape, count)), self._table.stamp)
        if not plan.spots:
            return False
        row, state = plan.spots.popleft()
        trial.move(task, state, self._table.rows[row])
        plan.stamp = self._table.stamp
        return True

    def fitting_nodes(self, shape: Shape) -> int:
        return int(np.count_nonzero(self.rankings.of(shape).ranks > FITS))

    def room_for(self, shape: Shape) -> int:
        """No more than this many pods of the shape can be placed."""
        rows = np.flatnonzero(self.rankings.of(shape).ranks > FITS)
        return int(_capacity(shape, self._table.view(rows), now=False).sum(dtype=np.float64))

    def why_not(self, shape: Shape) -> Wait:
        """Why no node fits."""
        ranking = self.rankings.of(shape)
        ranking.refusal = ranking.refusal or _explain(shape, self._table.view(), self._policy)
        return ranking.refusal

    def _nomination(self, task: Task) -> _Plan | None:
        """The node that was cleared for a pod comes first, if it can take the pod now."""
        node = self._table.by_name.get(task.info.nominated_node) if task.info.nominated_node else None
        if node is None or node.info is None or self.rankings.of(task.shape).ranks[node.row] < FITS_NOW:
            return None
        return _Plan(task.shape, Aim.BEST_SCORE, deque([_Spot(node.row, TaskState.ALLOCATED)]), self._table.stamp)

    def _candidates(self, shape: Shape) -> tuple[Column, Mask, TaskState]:
        """A node that can take the pod now beats every node that is waiting for a deletion."""
        ranks = self.rankings.of(shape).ranks
        now = ranks > FITS_NOW
        return (ranks, now, TaskState.ALLOCATED) if now.any() else (ranks, ranks > FITS, TaskState.PIPELINED)

    def _best_spots(self, shape: Shape, count: int) -> list[_Spot]:
        ranks, candidates, state = self._candidates(shape)
        if not (available := int(np.count_nonzero(candidates))):
            return []
        relative = self._policy.relative_score(shape, self._table.view(), candidates)
        on_top = self._table.name_order if relative is None else self._table.name_order + as_rank(relative)
        ranks = np.where(candidates, ranks + on_top, UNFIT)
        if count == 1 or state is TaskState.PIPELINED:
            return [_Spot(int(ranks.argmax()), state)]
        top = min(count, available)
        best = np.argpartition(ranks, -top)[-top:]
        rows = self._look_ahead(shape, best, on_top, count, rescales=relative is not None)
        return [_Spot(row, state) for row in rows]

    def _look_ahead(self, shape: Shape, best: Column, on_top: Column, count: int, *, rescales: bool) -> list[int]:
        """The rows that placing `count` pods one by one would choose, for the price of one evaluation.

        Only the `count` best nodes can be chosen. Each is ranked as it would be with 0, 1, 2 ... more such pods.
        """
        depths = np.minimum(_capacity(shape, self._table.view(best), now=True), count)
        ends = np.cumsum(depths)
        starts = ends - depths
        rows = np.repeat(best, depths)
        imagined = NodeView(self._table, rows, (shape.footprint, np.arange(len(rows)) - np.repeat(starts, depths)))
        ranks = self.rankings.evaluate(shape, imagined) + on_top[rows]
        heap = list(zip((-ranks[starts]).tolist(), starts.tolist(), ends.tolist(), best.tolist(), strict=True))
        heapq.heapify(heap)
        chosen: list[int] = []
        while heap and len(chosen) < count:
            _, cell, end, row = heapq.heappop(heap)
            chosen.append(row)
            if cell + 1 < end and (rank := int(ranks[cell + 1])) > FITS_NOW:
                heapq.heappush(heap, (-rank, cell + 1, end, row))
            elif rescales:
                break  # one candidate fewer changes the scale of the relative terms
        return chosen

    def _tightest_spots(self, shape: Shape, count: int) -> list[_Spot]:
        _, candidates, state = self._candidates(shape)
        rows = np.flatnonzero(candidates)
        nodes = self._table.view(rows)
        room = np.zeros(len(rows))
        for name in shape.requests.keys() - {PODS} if len(rows) else ():
            room = np.maximum(room, (nodes.idle(name) - nodes.change_ahead(name)) / self._table.total.get(name, 1))
        order = np.lexsort((-self._table.name_order[rows], room))[:count]
        # The tightest node only gets tighter, so it takes pods until it is full.
        depths = np.minimum(_capacity(shape, nodes, now=state is TaskState.ALLOCATED)[order], count)
        return [_Spot(row, state) for row in np.repeat(rows[order], depths)[:count].tolist()]


def _capacity(shape: Shape, nodes: NodeView, *, now: bool) -> Column:
    """How many pods of a shape each node has room for."""
    capacities = []
    for name, amount in amounts(shape):
        change = nodes.change_ahead(name)
        capacities.append((nodes.idle(name) - (np.maximum(change, 0) if now else change)) // amount)
    least: Column = np.minimum.reduce(capacities)
    return least


def _explain(shape: Shape, nodes: NodeView, policy: Policy) -> Wait:
    """Charge each node to the first thing that rules it out."""
    unexplained = nodes.table.present.copy()
    if not (total := int(np.count_nonzero(unexplained))):
        return Wait("0/0 nodes are unavailable: the cluster has no nodes.", ends_on=Change.NODES)
    counts: Counter[str] = Counter()
    ends_on, figures = Change.NODES, []
    for name, amount in amounts(shape):
        free = nodes.idle(name) - nodes.change_ahead(name)
        if (short := unexplained & (free < amount)).any():
            label = "node(s) pod number exceeded" if shape.best_effort else f"Insufficient {name}"
            counts[label] = int(np.count_nonzero(short))
            unexplained &= ~short
            if (nodes.allocatable(name)[short] >= amount).any():
                ends_on |= Change.ROOM
            if name != PODS:
                most = quantity(name, max(0, int(free[short].max())))
                figures.append(f"{quantity(name, shape.requests[name])} {name} (they have at most {most} free)")
    for refusal in policy.filter(shape, nodes):
        if (refused := unexplained & refusal.refused).any():
            counts[refusal.reason] += int(np.count_nonzero(refused))
            unexplained &= ~refused
            ends_on |= refusal.ends_on
    asked = f" The pod asks for {' and '.join(figures)}." if figures else ""
    return Wait(f"0/{total} nodes are unavailable: {tally(counts)}.{asked}", ends_on=ends_on)
