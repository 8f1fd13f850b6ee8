"""Topology spread constraints that are DoNotSchedule. Terminating pods do not count."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from pumice.api.node_rules import NodeRules
from pumice_scheduler.engine.inputs import NodeInfo
from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.neighbours.census import Census
from pumice_scheduler.engine.neighbours.domains import Layout
from pumice_scheduler.engine.neighbours.ties import Spread
from pumice_scheduler.engine.node_labels import everywhere, labelled
from pumice_scheduler.engine.nodes import Column, Mask, Node, NodeView
from pumice_scheduler.engine.obstruction import Rank, cheapest
from pumice_scheduler.engine.plugin import Refusal
from pumice_scheduler.engine.reasons import Change
from pumice_scheduler.engine.shapes import Shape
from pumice_scheduler.engine.task_states import TaskState

_SKEWED = "node(s) didn't match pod topology spread constraints"
_UNLABELLED = f"{_SKEWED} (missing required label)"


def spread_layout(census: Census, spread: Spread, rules: NodeRules, keys: tuple[str, ...]) -> Layout:
    """A node counts if it has all the `keys`, and the constraint's policies do not leave it out."""
    minds_affinity = spread.minds_affinity and (bool(rules.selector) or rules.required is not None)
    minded = rules if minds_affinity or spread.minds_taints else None
    name = keys, minded, minds_affinity, spread.minds_taints

    def is_included(node: NodeInfo) -> bool:
        allowed = not minds_affinity or rules.allow(node.name, node.labels)
        return allowed and not (spread.minds_taints and rules.excluded_by(node.taints))

    def counting(nodes: NodeView) -> Mask:
        included = nodes.derived((spread_layout, name), is_included) != 0 if minded else everywhere(nodes)
        counts: Mask = np.logical_and.reduce([included, *(labelled(nodes, key) for key in keys)])
        return counts

    return census.domains.partial_layout(spread.key, name, counting)


def spread_refusals(census: Census, shape: Shape) -> Iterator[Refusal]:
    for spread, layout in _constraints(census, shape):
        counts = census.counts(spread.pods, layout, terminating=False)
        yield Refusal(_UNLABELLED, layout.unlabelled)
        skewed = (counts > _most_allowed(spread, layout, counts, shape)).take(layout.of_row)
        yield Refusal(_SKEWED, skewed, resolvable=True, also_ends_on=Change.NEIGHBOURS)


def surplus(census: Census, shape: Shape, node: Node, rank: Rank, gone: Collection[Task]) -> list[Task] | None:
    """The pods that must go beside `gone` for the first constraint that the node would break. None if they cannot."""
    for spread, layout in _constraints(census, shape):
        counts = census.counts(spread.pods, layout, terminating=False).copy()
        for task in gone:
            if task.node and _stays(task) and census.is_picked(spread.pods, task) and task.node.row >= 0:
                counts[layout.counted[task.node.row]] -= 1
        domain = layout.of_row[node.row]
        if (excess := int(counts[domain]) - _most_allowed(spread, layout, counts, shape)) > 0:
            near = census.picked_in(spread.pods, layout, domain)
            # Those on the node itself free its resources too.
            near.sort(key=lambda task: task.node is not node)
            return cheapest((task for task in near if _stays(task) and task not in gone), excess, rank)
    return []


def _stays(task: Task) -> bool:
    return task.state is not TaskState.RELEASING


def _constraints(census: Census, shape: Shape) -> Sequence[tuple[Spread, Layout]]:
    spreads = shape.demands.spreads if shape.demands else ()
    keys = tuple([spread.key for spread in spreads])
    return [(spread, spread_layout(census, spread, shape.rules, keys)) for spread in spreads]


def _most_allowed(spread: Spread, layout: Layout, counts: Column, shape: Shape) -> int:
    """How many pods a domain may have and still take this one."""
    least = int(counts.take(layout.eligible).min()) if len(layout.eligible) >= spread.min_domains else 0
    return least + spread.max_skew - spread.pods.takes(shape.selected_by)
