"""Preferences of one pod that are no part of its shape, since they never decide whether it can be placed."""

from typing import Protocol

from pumice_scheduler.engine.nodes import Mask, NodeView, Scores


class Taste(Protocol):
    """Pods that prefer the same have equal ones."""

    @property
    def shifts(self) -> bool:
        """Whether placing a pod may change the scores for the next."""

    def score(self, nodes: NodeView, candidates: Mask) -> Scores | None:
        """For all nodes. It may be scaled over the candidates."""
