"""The network domains that will have room for a job, or for a subgroup, soonest."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from pumice_scheduler.actions.eviction.stock import future_idle
from pumice_scheduler.engine.network.parties import Parties, Party
from pumice_scheduler.engine.network.survey import Survey, in_order, slots, thresholds
from pumice_scheduler.engine.nodes import Column, Mask, Node, NodeTable, Scores
from pumice_scheduler.engine.shapes import Shape
from pumice_scheduler.plugins.reservation.forecast import NO_DELAY, Delay, Forecast

_NEVER = 2**62


class _Drained:
    """What the nodes have once the pods have ended that can, counting only those that take a pod soon enough."""

    def __init__(self, prospects: "Prospects", latest: int | None) -> None:
        """With None, nothing is drained."""
        self._prospects, self._latest = prospects, latest

    def room(self, shape: Shape) -> Scores:
        room: Scores = slots(shape.requests, self.amounts) * (self._prospects.waits[shape] <= (self._latest or 0))
        return room

    def amounts(self, name: str) -> Scores:
        ending = 0 if self._latest is None else self._prospects.ending.get(name, 0)
        return np.maximum(future_idle(self._prospects.table.view(), name) + ending, 0)


class Prospects:
    """Lasts for one search."""

    def __init__(
        self,
        parties: Parties,
        table: NodeTable,
        forecast: Forecast,
        delays: Mapping[Shape, Mapping[Node, Delay]],
        last: Collection[Node],
    ) -> None:
        """`delays` are those of a first pod on each node. The `last` layout's nodes have been draining already."""
        self._parties, self._fabric, self.table = parties, parties.fabric, table
        distinct = sorted({NO_DELAY, *(delay for by_node in delays.values() for delay in by_node.values())})
        places = {delay: place for place, delay in enumerate(distinct)}
        self.waits: dict[Shape, Column] = {shape: np.full(len(table.rows), _NEVER) for shape in delays}
        """By node, the place of its delay among all."""
        for shape, by_node in delays.items():
            self.waits[shape][[node.row for node in by_node]] = [places[delay] for delay in by_node.values()]
        self._thresholds = thresholds(np.arange(len(places)))
        self.ending: dict[str, Scores] = {name: np.zeros(len(table.rows)) for each in delays for name in each.requests}
        for node in {node for by_node in delays.values() for node in by_node}:
            for ending in forecast.of(node).endings:
                for name in self.ending.keys() & ending.requests.keys():
                    self.ending[name][node.row] += ending.requests[name]
        self._is_new: Mask = self._fabric.shares(node for node in last if node.info) == 0

    def domains(self, party: Party, least: int, within: int | None = None) -> Iterator[int]:
        """For at least so many of its pods. Of those that are drained equally soon, the one with most room now."""
        fabric, need = self._fabric, self._parties.need(party, least)
        untried = party.allowed(party.anchors(), within)
        lacking = np.maximum(least - Survey(fabric, _Drained(self, None), need).placeable, 0)
        for latest in self._thresholds:
            survey = Survey(fabric, _Drained(self, latest), need)
            yield from in_order(untried & survey.fits, lacking, fabric.tiers, self._is_new, *survey.tightness())
            untried &= ~survey.fits
