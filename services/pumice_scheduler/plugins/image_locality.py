"""Kubernetes' preference for the nodes that have a pod's images already."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pumice_scheduler.engine.images import size_in
from pumice_scheduler.engine.nodes import Mask, Node, NodeView, Scores

_LEAST_THAT_MATTERS = 23 * 2**20
_MOST_PER_CONTAINER = 1000 * 2**20


@dataclass(frozen=True, slots=True)
class ImageTaste:
    weight: int
    images: tuple[str, ...]
    shifts: bool = False

    def score(self, nodes: NodeView, candidates: Mask) -> Scores | None:
        """An image counts by the share of nodes that have it, so that a rare one does not draw all pods to its node."""
        total = None
        for name in self.images:
            sizes = nodes.tracked((ImageTaste, name), partial(_size, name))
            if having := np.count_nonzero(sizes):
                scaled = np.floor(sizes * (having / np.count_nonzero(nodes.table.present)))
                total = scaled if total is None else total + scaled
        if total is None:
            return None
        span = _MOST_PER_CONTAINER * len(self.images) - _LEAST_THAT_MATTERS
        scores: Scores = self.weight * np.floor(100 * np.clip(total - _LEAST_THAT_MATTERS, 0, span) / span)
        return scores


def _size(name: str, node: Node) -> int:
    return size_in(node.info.images, name) if node.info else 0
