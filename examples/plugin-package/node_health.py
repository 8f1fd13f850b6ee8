"""Acts on the label of a health check: `degraded` nodes are a last resort, and `failed` ones are emptied."""

from collections.abc import Hashable, Iterable

import numpy as np

from pumice_scheduler.sdk import (
    Action,
    Arguments,
    Cycle,
    NodeInfo,
    NodeView,
    Plugin,
    Policy,
    Refusal,
    Scores,
    Shape,
    State,
    Task,
    evict,
)

HEALTH = "example.com/health"
REPAIR = "example.com/repair"
"""Pods with this label may run on any node."""


def _has_failed(node: NodeInfo) -> bool:
    return node.labels.get(HEALTH) == "failed"


def _is_degraded(node: NodeInfo) -> bool:
    return node.labels.get(HEALTH) == "degraded"


class NodeHealth(Plugin):
    def __init__(self, state: State, arguments: Arguments) -> None:
        super().__init__(state, arguments)
        self._penalty = arguments.number("node-health.penalty", 1000)

    def traits(self, task: Task) -> Hashable:
        # Filters see shapes, not pods. A trait gives the pods that have it a shape of their own.
        return "repairs" if REPAIR in task.info.labels else None

    def filter(self, shape: Shape, nodes: NodeView) -> Iterable[Refusal]:
        if not shape.trait(self):
            yield Refusal("node(s) failed their health check", nodes.derived(_has_failed, _has_failed) > 0)

    def score(self, shape: Shape, nodes: NodeView) -> Scores:
        return np.where(nodes.derived(_is_degraded, _is_degraded), -self._penalty, 0.0)


class DrainFailed(Action):
    def __init__(self, state: State, policy: Policy, arguments: Arguments) -> None:
        self._state = state

    def run(self, cycle: Cycle) -> None:
        nodes = self._state.nodes.view()
        for node in self._state.nodes.view(nodes.derived(_has_failed, _has_failed).nonzero()[0]):
            for task in list(node.tasks) if node else ():
                if REPAIR not in task.info.labels:
                    evict(cycle, task, "its node has failed its health check")
