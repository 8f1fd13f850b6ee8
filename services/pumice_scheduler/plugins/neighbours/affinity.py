"""Required pod affinity and anti-affinity. Terminating and tentatively placed pods count as present."""

from collections.abc import Iterable, Iterator

import numpy as np

from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.neighbours.census import Census
from pumice_scheduler.engine.neighbours.domains import Crowd, Layout
from pumice_scheduler.engine.neighbours.ties import Affinity
from pumice_scheduler.engine.nodes import Column, Node
from pumice_scheduler.engine.plugin import Refusal
from pumice_scheduler.engine.reasons import Change
from pumice_scheduler.engine.shapes import Shape

_NOT_NEAR = "node(s) didn't match pod affinity rules"
_TOO_NEAR = "node(s) didn't match pod anti-affinity rules"
_REPELLED = "node(s) didn't satisfy existing pods anti-affinity rules"


def affinity_refusals(census: Census, shape: Shape) -> Iterator[Refusal]:
    if shape.demands and shape.demands.affinity:
        yield _lack_of_company(census, shape.demands.affinity, shape)
    for term in shape.demands.anti_affinity if shape.demands else ():
        layout = census.domains.layout(term.key)
        yield Refusal(_TOO_NEAR, (census.counts(term.pods, layout) > 0).take(layout.of_row), resolvable=True)
    for key, crowds in _repelling(census, shape).items():
        layout = census.domains.layout(key)
        yield Refusal(_REPELLED, (_sum(census, crowds, layout) > 0).take(layout.of_row), resolvable=True)


def repellers(census: Census, shape: Shape, node: Node) -> Iterator[Task]:
    """The pods that the shape shuns, or that shun it, in the node's domains."""
    for term in shape.demands.anti_affinity if shape.demands else ():
        layout = census.domains.layout(term.key)
        if census.counts(term.pods, layout)[domain := layout.of_row[node.row]]:
            yield from census.picked_in(term.pods, layout, domain)
    for key, crowds in _repelling(census, shape).items():
        layout = census.domains.layout(key)
        if _sum(census, crowds, layout)[domain := layout.of_row[node.row]]:
            near = {task: None for crowd in crowds for task in census.domains.members_in(crowd, layout, domain)}
            yield from (task for task in near if sum(crowd.weights.get(task, 0) for crowd in crowds) > 0)


def _lack_of_company(census: Census, affinity: Affinity, shape: Shape) -> Refusal:
    layouts = [census.domains.layout(key) for key in affinity.keys]
    counts = [census.counts(affinity.pods, layout) for layout in layouts]
    # The first of some pods that want each other may go wherever there is a domain.
    if affinity.pods.takes(shape.selected_by) and not any(each.any() for each in counts):
        lacking = [layout.unlabelled for layout in layouts]
    else:
        lacking = [(each == 0).take(layout.of_row) for each, layout in zip(counts, layouts, strict=True)]
    # A pod's leaving may make this one the first, or let the member of its gang that it follows go elsewhere.
    return Refusal(_NOT_NEAR, np.logical_or.reduce(lacking), also_ends_on=Change.NEIGHBOURS | Change.ROOM)


def _repelling(census: Census, shape: Shape) -> dict[str, list[Crowd]]:
    by_key: dict[str, list[Crowd]] = {}
    for selection in shape.selected_by:
        for key, crowd in roll.repelling.items() if (roll := census.rolls.get(selection)) else ():
            by_key.setdefault(key, []).append(crowd)
    return by_key


def _sum(census: Census, crowds: Iterable[Crowd], layout: Layout) -> Column:
    first, *others = (census.domains.gauge(crowd, layout) for crowd in crowds)
    return sum(others, first)
