"""Kubernetes' scores for preferred pod affinity and for spread. Each is from 0 to 100, times its weight."""

import math
from dataclasses import dataclass

import numpy as np

from pumice.api.node_rules import NodeRules
from pumice_scheduler.engine.neighbours.census import Census, Roll
from pumice_scheduler.engine.neighbours.domains import NO_DOMAIN
from pumice_scheduler.engine.neighbours.selections import Pick
from pumice_scheduler.engine.neighbours.ties import Spread, Term
from pumice_scheduler.engine.nodes import Mask, NodeView, Scores
from pumice_scheduler.plugins.neighbours.spread import spread_layout

_HOSTNAME, _ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"


def default_spreads(siblings: Pick) -> tuple[Spread, ...]:
    return Spread(siblings, _HOSTNAME, 3), Spread(siblings, _ZONE, 5)


@dataclass(frozen=True, slots=True)
class AffinityTaste:
    census: Census
    weight: int
    terms: tuple[Term, ...]
    rolls: tuple[Roll, ...]
    """Those that have the pod, and that some pod's preferred term has."""
    shifts: bool = True

    def score(self, nodes: NodeView, candidates: Mask) -> Scores | None:
        domains, sums = self.census.domains, np.zeros(len(nodes), np.int64)
        for term in self.terms:
            layout = domains.layout(term.key)
            sums += (term.weight * self.census.counts(term.pods, layout)).take(layout.of_row)
        for roll in self.rolls:
            for key, crowd in roll.preferring.items():
                layout = domains.layout(key)
                sums += domains.gauge(crowd, layout).take(layout.of_row)
        among = sums[candidates]
        least, most = int(among.min()), int(among.max())
        if least == most:
            return None
        scores: Scores = self.weight * np.floor(100 * ((sums - least) / (most - least)))
        return scores


@dataclass(frozen=True, slots=True)
class SpreadTaste:
    census: Census
    weight: int
    spreads: tuple[Spread, ...]
    rules: NodeRules
    needs_all_keys: bool
    """Whether a node that lacks one scores 0. Under the default constraints it is scored by those that it has."""
    shifts: bool = True

    def score(self, nodes: NodeView, candidates: Mask) -> Scores | None:
        keys = tuple([spread.key for spread in self.spreads]) if self.needs_all_keys else ()
        layouts = [spread_layout(self.census, spread, self.rules, keys) for spread in self.spreads]
        for layout in layouts if keys else ():
            candidates = candidates & ~layout.unlabelled
        rows = np.flatnonzero(candidates)
        if not len(rows):
            return None
        crowding = np.zeros(len(rows))
        for spread, layout in zip(self.spreads, layouts, strict=True):
            if layout.size == 1:
                continue
            domains = layout.of_row.take(rows)
            size = len(rows) if spread.key == _HOSTNAME else np.count_nonzero(np.bincount(domains))
            counts = self.census.counts(spread.pods, layout, terminating=False)
            by_domain = counts * math.log(size + 2) + (spread.max_skew - 1)
            by_domain[NO_DOMAIN] = 0
            crowding += by_domain.take(domains)
        crowding = np.floor(crowding + 0.5)
        least, most = crowding.min(), crowding.max()
        scores = np.zeros(len(nodes))
        scores[rows] = self.weight * (np.floor(100 * (most + least - crowding) / most) if most else 100)
        return scores
