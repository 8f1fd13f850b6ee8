"""In which network domain to evict for a job or a subgroup: where that looks cheapest, of those where it can help."""

from collections import deque
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from pumice_scheduler.actions.eviction.stock import Stock, future_idle
from pumice_scheduler.actions.routing.free_room import FreeRoom
from pumice_scheduler.engine.network.parties import Parties, Party
from pumice_scheduler.engine.network.survey import Survey, in_order, slots, thresholds
from pumice_scheduler.engine.network.zones import Zone
from pumice_scheduler.engine.nodes import Column, Mask, Scores
from pumice_scheduler.engine.shapes import Shape

# Among more candidates than this, subgroups that are alike share one ranking of the domains.
_RANKED_ANEW_UP_TO = 4096
_MOST_TRIES = 16


class District(NamedTuple):
    domain: int
    zone: Zone
    """Its nodes, or those under the fewest of its switches."""


class _Cleared:
    """What the nodes would have if some pods were gone."""

    def __init__(self, stock: Stock, going: Mask, rows: Mask) -> None:
        self._stock, self._going, self._rows = stock, going, rows
        self._amounts: dict[str, Scores] = {}

    def room(self, shape: Shape) -> Scores:
        return slots(shape.requests, self.amounts) * self._stock.reachable[shape]

    def amounts(self, name: str) -> Scores:
        if name not in self._amounts:
            pods, idle = self._stock.pods, future_idle(self._stock.cycle.state.nodes.view(), name)
            freed = np.bincount(pods.row_of[self._going], pods.request(name)[self._going], len(idle))
            self._amounts[name] = np.maximum(idle + freed, 0) * self._rows
        return self._amounts[name]


class Districts:
    """Lasts for one search for victims."""

    def __init__(self, stock: Stock, parties: Parties) -> None:
        self._stock, self.parties, self._fabric = stock, parties, parties.fabric
        pods = stock.pods
        self._ranks: Column = stock.rank_of_job[pods.job_of]
        lots = pods.job_of * self._fabric.cell_count + self._fabric.cell_of_row[pods.row_of]
        _, lot_of, sizes = np.unique(lots, return_inverse=True, return_counts=True)
        self._gang_shares: Scores = (pods.spare_of_job == 0)[pods.job_of] / sizes[lot_of]
        """Those of a gang's pods under one switch add up to 1, unless it has pods to spare."""
        self._lines: dict[Hashable, deque[int]] = {}

    def of_job(self, breakable: Mask) -> Iterator[District]:
        fabric, party = self._fabric, self.parties.whole
        going = self._going(self._stock.allowed, breakable)
        domains, survey = self._ranked(party, going, self._gang_shares, self._whole(fabric.top))
        in_use, has_narrowed = fabric.shares(party.anchors()) > 0, party.topology is None
        for domain in domains:
            if fabric.children[domain] and not has_narrowed:
                has_narrowed = True
                yield District(domain, Zone(fabric.own_rows_of(survey.spans(domain, in_use).chosen(domain))))
            yield self._whole(domain)

    def begin_sweep(self) -> None:
        self._lines.clear()

    def of_subgroup(
        self, party: Party, within: District, open_pods: Mask, breakable: Mask, broken: list[int]
    ) -> Iterator[Zone]:
        """Those with free room first. The next is asked for only if the last has failed."""
        anchors, pods = party.anchors(), self._stock.pods
        with self._stock.cycle.search.confined(within.zone):
            free = self._survey(party, FreeRoom(self._stock.cycle, party.waiting, now=False))
        fitting = party.allowed(anchors, within.domain) & free.fits
        for domain in in_order(fitting, self._fabric.tiers, *free.tightness())[:_MOST_TRIES]:
            yield Zone(self._fabric.rows_of(domain) & within.zone.rows)
        likeness = party if anchors else (party.topology, free.need)
        if not self._lines.get(likeness) or len(open_pods) <= _RANKED_ANEW_UP_TO:
            shares = self._gang_shares * ~np.isin(pods.job_of, broken)
            self._lines[likeness] = deque(self._ranked(party, self._going(open_pods, breakable), shares, within)[0])
        line = self._lines[likeness]
        for _ in range(min(len(line), _MOST_TRIES)):
            yield Zone(self._fabric.rows_of(line[0]) & within.zone.rows)
            line.popleft()

    def _whole(self, domain: int) -> District:
        return District(domain, Zone(self._fabric.rows_of(domain)))

    def _going(self, open_pods: Mask, breakable: Mask) -> Mask:
        pods = self._stock.pods
        going: Mask = open_pods & (breakable | (pods.spare_of_job > 0))[pods.job_of] & (pods.row_of >= 0)
        return going

    def _survey(self, party: Party, supply: FreeRoom | _Cleared) -> Survey:
        return Survey(self._fabric, supply, self.parties.need(party, len(party.unplaced())))

    def _ranked(self, party: Party, going: Mask, gang_shares: Scores, within: District) -> tuple[list[int], Survey]:
        """By the gangs that would break, then the highest rank among the victims, then the pods that lack room."""
        stock, fabric, rows = self._stock, self._fabric, within.zone.rows
        free = self._survey(party, _Cleared(stock, np.zeros_like(going), rows))
        cleared = self._survey(party, _Cleared(stock, going, rows))
        lacking = np.maximum(free.need.least - free.placeable, 0)
        gangs = fabric.sums(np.bincount(stock.pods.row_of[going], gang_shares[going], len(rows)) * rows)
        breaks = np.ceil(lacking * gangs / np.maximum(cleared.slots - free.slots, 1) - 1e-9)
        too_few = (~free.fits).astype(np.int64)
        for rank in thresholds(self._ranks[going])[:-1]:
            too_few += ~self._survey(party, _Cleared(stock, going & (self._ranks <= rank), rows)).fits
        helps = party.allowed(party.anchors(), within.domain) & cleared.fits
        return in_order(helps, breaks, too_few, lacking, fabric.tiers, *cleared.tightness()), cleared
