from collections.abc import Iterator

import numpy as np

from pumice.api.node_rules import NodeRules
from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.inputs import NodeInfo
from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.nodes import Column, Mask, NodeView, Scores
from pumice_scheduler.engine.plugin import Plugin
from pumice_scheduler.engine.resources import CPU, MEMORY
from pumice_scheduler.engine.shapes import NOMINAL_CPU, NOMINAL_MEMORY, Shape
from pumice_scheduler.engine.state import State
from pumice_scheduler.engine.tastes import Taste
from pumice_scheduler.plugins.image_locality import ImageTaste
from pumice_scheduler.plugins.neighbours.tastes import AffinityTaste, SpreadTaste, default_spreads

_GPU = "nvidia.com/gpu"


class NodeOrder(Plugin):
    """Kubernetes' own preferences among nodes. Each term is a whole number from 0 to 100, times its weight."""

    def __init__(self, state: State, arguments: Arguments) -> None:
        super().__init__(state, arguments)
        self._least_requested = arguments.integer("leastrequested.weight", 1)
        self._most_requested = arguments.integer("mostrequested.weight", 0)
        self._balanced = arguments.integer("balancedresource.weight", 1)
        self._node_affinity = arguments.integer("nodeaffinity.weight", 2)
        self._taint_toleration = arguments.integer("tainttoleration.weight", 3)
        self._pod_affinity = arguments.integer("podaffinity.weight", 2)
        self._image_locality = arguments.integer("imagelocality.weight", 1)
        self._spread = arguments.integer("podtopologyspread.weight", 2)

    def score(self, shape: Shape, nodes: NodeView) -> Scores:
        scores = np.zeros(len(nodes))
        if self._least_requested:
            scores += self._least_requested * _mean_percentage(shape, nodes, free=True)
        if self._most_requested:
            scores += self._most_requested * _mean_percentage(shape, nodes, free=False)
        if self._balanced and not shape.requests.keys().isdisjoint((CPU, MEMORY, _GPU)):
            scores += self._balanced * _balance(shape, nodes)
        return scores

    def relative_score(self, shape: Shape, nodes: NodeView, candidates: Mask) -> Scores | None:
        """The taint term leaves out its constant 100, which would raise all nodes alike."""
        rules, scores = shape.rules, None
        if self._node_affinity and rules.preferred:
            weights = nodes.derived((_preference, rules), lambda node: _preference(rules, node))
            scores = self._node_affinity * _percentage_of_highest(weights, candidates)
        if self._taint_toleration:
            counts = nodes.derived((_untolerated, rules), lambda node: _untolerated(rules, node))
            if np.count_nonzero(counts):
                penalty = self._taint_toleration * _percentage_of_highest(counts, candidates)
                scores = -penalty if scores is None else scores - penalty
        return scores

    def tastes(self, task: Task) -> Iterator[Taste]:
        census, ties = self.state.census, task.info.ties
        if self._image_locality and self.state.nodes.lists_images:
            yield ImageTaste(self._image_locality, task.info.images)
        if self._pod_affinity and census.rolls:
            rolls = tuple([roll for roll in census.rolls_of.get(task, ()) if roll.preferring])
            if rolls or (ties and ties.preferences):
                yield AffinityTaste(census, self._pod_affinity, ties.preferences if ties else (), rolls)
        if not self._spread or (ties and ties.demands and ties.demands.spreads and not ties.soft_spreads):
            return
        if ties and ties.soft_spreads:
            yield SpreadTaste(census, self._spread, ties.soft_spreads, task.shape.rules, needs_all_keys=True)
        elif siblings := self.state.siblings.of(task.info):
            yield SpreadTaste(census, self._spread, default_spreads(siblings), task.shape.rules, needs_all_keys=False)


def _mean_percentage(shape: Shape, nodes: NodeView, *, free: bool) -> Scores:
    """Of cpu and memory that would be free, or in use, with the pod there."""
    total = np.zeros(len(nodes))
    for name, nominal in ((CPU, NOMINAL_CPU), (MEMORY, NOMINAL_MEMORY)):
        allocatable = nodes.allocatable(name)
        used = np.minimum(nodes.used(nominal) + float(shape.footprint[nominal]), allocatable)
        total += np.floor(100 * (allocatable - used if free else used) / np.maximum(allocatable, 1))
    return np.floor(total / 2)


def _balance(shape: Shape, nodes: NodeView) -> Scores:
    """Higher where the resources would be used evenly."""
    fractions = [
        np.minimum((nodes.used(name) + float(shape.requests.get(name, 0))) / np.maximum(nodes.allocatable(name), 1), 1)
        for name in ((CPU, MEMORY, _GPU) if _GPU in shape.requests else (CPU, MEMORY))
    ]
    deviation = np.abs(fractions[0] - fractions[1]) / 2 if len(fractions) == 2 else np.std(fractions, axis=0)
    balance: Scores = np.floor(100 * (1 - deviation))
    return balance


def _percentage_of_highest(values: Column, candidates: Mask) -> Scores:
    highest = max(1, int(values.max(where=candidates, initial=0)))
    return (100 * values // highest).astype(np.float64)


def _preference(rules: NodeRules, node: NodeInfo) -> int:
    return sum(weight for weight, term in rules.preferred if term.matches(node.labels, node.name))


def _untolerated(rules: NodeRules, node: NodeInfo) -> int:
    return sum(taint.effect == "PreferNoSchedule" and not rules.tolerate(taint) for taint in node.taints)
