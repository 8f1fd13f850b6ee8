"""Finds, for all nodes at once, the smallest free volume that suits a claim."""

from collections.abc import Container, Hashable, Iterable, Sequence

import numpy as np

from pumice_scheduler.engine.node_labels import matching_terms
from pumice_scheduler.engine.nodes import Column, Mask, NodeView
from pumice_scheduler.engine.storage.inputs import ClaimInfo, Reach, VolumeInfo

NO_VOLUME = 2**62
_DEMANDS_KEPT = 256


class Pool:
    """The free volumes of one class, smallest first. It is right until they change, or a node's labels do.

    Volumes that reach the same nodes form a site, and a link joins a site to one of its nodes. So the cost follows the
    number of volumes plus the number of nodes, be the volumes local, zonal or reachable from everywhere.
    """

    def __init__(self, volumes: Iterable[VolumeInfo], nodes: NodeView) -> None:
        self.volumes = sorted(volumes, key=lambda volume: (volume.traits.size, volume.name))
        sites: dict[Reach, int] = {}
        self._site_of = np.array([sites.setdefault(volume.reach, len(sites)) for volume in self.volumes], np.int64)
        rows = [np.flatnonzero(matching_terms(nodes, reach)) for reach in sites]
        self._link_site = np.repeat(np.arange(len(rows)), [len(each) for each in rows])
        self._link_row = np.concatenate(rows)
        self._site_count, self._row_count = len(sites), len(nodes)
        drivers = dict.fromkeys(volume.driver for volume in self.volumes)
        self.by_driver = {name: np.array([volume.driver == name for volume in self.volumes]) for name in drivers}
        """Which of the volumes each driver has."""
        self._suitable: dict[Hashable, Mask] = {}

    def pick(self, claim: ClaimInfo, taken: Container[str], rivals: Sequence[Column]) -> Column:
        """By node, an index into `volumes`, or NO_VOLUME. `rivals` are the picks of the pod's other claims."""
        is_taken = np.fromiter((volume.name in taken for volume in self.volumes), np.bool_, len(self.volumes))
        candidates = self._suitable_for(claim) & ~is_taken
        picks = np.full(self._row_count, NO_VOLUME)
        # Each rival can displace one volume, so a node's pick is among the first few of one of its sites.
        for _ in range(len(rivals) + 1):
            indexes = np.flatnonzero(candidates)
            firsts = np.full(self._site_count, NO_VOLUME)
            np.minimum.at(firsts, self._site_of[indexes], indexes)
            candidates[firsts[firsts != NO_VOLUME]] = False
            offers = firsts[self._link_site]
            for rival in rivals:
                offers[offers == rival[self._link_row]] = NO_VOLUME
            np.minimum.at(picks, self._link_row, offers)
        return picks

    def _suitable_for(self, claim: ClaimInfo) -> Mask:
        demand = traits, selector = claim.traits, claim.selector
        if demand not in self._suitable:
            if len(self._suitable) >= _DEMANDS_KEPT:
                self._suitable.clear()
            self._suitable[demand] = np.array(
                [v.traits.satisfy(traits) and (selector is None or selector.matches(v.labels)) for v in self.volumes]
            )
        return self._suitable[demand]
