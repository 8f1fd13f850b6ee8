"""Keeps each queue's pods on the groups of nodes that its `affinity` names."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from pumice.api.keys import NODE_GROUP
from pumice.api.queue import NodeGroups, QueueAffinity
from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.node_labels import labelled
from pumice_scheduler.engine.nodes import NodeView, Scores
from pumice_scheduler.engine.plugin import Plugin, Refusal
from pumice_scheduler.engine.queues import Queue
from pumice_scheduler.engine.shapes import Shape
from pumice_scheduler.engine.state import State

_REQUIRED_POINTS, _PREFERRED_POINTS, _AVOIDED_POINTS = 100.0, 50.0, -1.0


class _Groups(NamedTuple):
    """The trait of a pod whose queue lists any group."""

    allowed: frozenset[str]
    points: frozenset[tuple[float, frozenset[str]]]
    """Each score, with the groups that get it."""


class NodeGroup(Plugin):
    def __init__(self, state: State, arguments: Arguments) -> None:
        super().__init__(state, arguments)
        self._strict = arguments.boolean("strict", True)
        self._ordered = arguments.boolean("enablePreferredOrder", False)
        self._inherits = arguments.hierarchy()
        self._revision: int | None = None
        self._groups: dict[str, _Groups | None] = {}

    def begin_cycle(self) -> None:
        if self._revision == self.state.queues.revision:
            return
        self._revision, before = self.state.queues.revision, self._groups
        queues = self.state.queues.by_name.values()
        self._groups = {queue.name: _groups_of(self._affinity(queue), self._ordered) for queue in queues if queue.info}
        for queue in queues:
            if self._groups.get(queue.name) != before.get(queue.name):
                for job in queue.jobs:
                    self.state.reshape(job)

    def traits(self, task: Task) -> Hashable:
        return self._groups.get(task.job.spec.queue)

    def filter(self, shape: Shape, nodes: NodeView) -> Iterable[Refusal]:
        groups: _Groups | None = shape.trait(self)
        in_any = labelled(nodes, NODE_GROUP)
        if groups or self._strict:
            yield Refusal("node group label not found", ~in_any)
        if groups:
            unwanted = in_any & ~labelled(nodes, NODE_GROUP, groups.allowed)
            yield Refusal("node does not satisfy the node group affinity", unwanted)
        else:
            yield Refusal("node group affinity not specified", in_any)

    def score(self, shape: Shape, nodes: NodeView) -> Scores | None:
        if (groups := shape.trait(self)) is None:
            return None
        scores = np.zeros(len(nodes))
        for points, names in groups.points:
            scores[labelled(nodes, NODE_GROUP, names)] = points
        return scores

    def _affinity(self, queue: Queue) -> QueueAffinity | None:
        lineage = queue.lineage if self._inherits else (queue,)
        return next((each.spec.affinity for each in lineage if each.spec.affinity is not None), None)


def _groups_of(affinity: QueueAffinity | None, ordered: bool) -> _Groups | None:
    if affinity is None:
        return None
    required, preferred = _lists(affinity.node_group_affinity)
    forbidden, avoided = _lists(affinity.node_group_anti_affinity)
    if not (required or preferred or forbidden or avoided):
        return None
    points = dict.fromkeys(required, _REQUIRED_POINTS)
    for index, name in enumerate(preferred):
        points[name] = points.get(name, 0) + _PREFERRED_POINTS * (1 - index / len(preferred) if ordered else 1)
    points |= dict.fromkeys(avoided, _AVOIDED_POINTS)
    by_points: dict[float, list[str]] = {}
    for name, each in points.items():
        by_points.setdefault(each, []).append(name)
    scores = frozenset((each, frozenset(names)) for each, names in by_points.items())
    return _Groups(frozenset(points).difference(forbidden), scores)


def _lists(groups: NodeGroups | None) -> tuple[list[str], list[str]]:
    """The required groups and the preferred ones, without repeats."""
    if groups is None:
        return [], []
    return (
        list(dict.fromkeys(groups.required_during_scheduling_ignored_during_execution)),
        list(dict.fromkeys(groups.preferred_during_scheduling_ignored_during_execution)),
    )
