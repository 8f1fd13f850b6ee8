"""Keeps a pod to the models that it names."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.nodes import Mask, NodeView, Scores
from pumice_scheduler.engine.plugin import Plugin, Refusal
from pumice_scheduler.engine.shapes import Shape
from pumice_scheduler.engine.state import State
from pumice_scheduler.plugins.model_limits.models import Models, cards_of
from pumice_scheduler.plugins.model_limits.quotas import CARD_NAME, parse_names

# The order that a pod gives outweighs the usual scores, which come to some hundreds.
_POINTS_PER_PLACE = 2000.0
_MOST_NAMED = 4


class _Wish(NamedTuple):
    resources: tuple[str, ...]
    names: tuple[str, ...]


def names_of(task: Task) -> tuple[str, ...]:
    text = task.info.annotations.get(CARD_NAME) or task.job.spec.hints.get(CARD_NAME)
    return parse_names(text) if text else ()


class ModelChoice(Plugin):
    """Apart from the quotas, since it depends on the node alone: admission must see that no node will ever do."""

    def __init__(self, state: State, arguments: Arguments, models: Models) -> None:
        super().__init__(state, arguments)
        self._models = models

    def traits(self, task: Task) -> _Wish | None:
        if (names := names_of(task)) and (cards := cards_of(task.info.shape.requests, task.info.containers)):
            return _Wish(tuple(resource for resource, _ in cards), names)
        return None

    def filter(self, shape: Shape, nodes: NodeView) -> Iterator[Refusal]:
        if not shape.traits or not (wish := shape.trait(self)):
            return
        for resource in wish.resources:
            wanted = np.zeros(len(nodes), np.bool_)
            for model, mask in self._models.nodes_by_model(resource).items():
                if model in wish.names:
                    wanted |= mask[nodes.rows]
            yield Refusal(f"node(s) didn't have the card model {'|'.join(wish.names[:_MOST_NAMED])}", ~wanted)

    def relative_score(self, shape: Shape, nodes: NodeView, candidates: Mask) -> Scores | None:
        if not shape.traits or not (wish := shape.trait(self)) or len(wish.names) < 2:
            return None
        scores = np.zeros(len(nodes))
        for model, mask in self._models.nodes_by_model(wish.resources[0]).items():
            if model in wish.names:
                scores[mask[nodes.rows]] = _POINTS_PER_PLACE * (len(wish.names) - wish.names.index(model))
        return scores
