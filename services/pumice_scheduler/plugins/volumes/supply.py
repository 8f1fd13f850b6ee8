"""What each node could give the claims that wait for their first consumer: a free volume, or a new one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from pumice_scheduler.engine.node_labels import everywhere, matching_selector, matching_terms
from pumice_scheduler.engine.nodes import Column, Mask, NodeView
from pumice_scheduler.engine.storage.inputs import ClaimInfo, ClassInfo
from pumice_scheduler.engine.storage.ledger import Storage
from pumice_scheduler.plugins.volumes.pool import NO_VOLUME, Pool


class Offer(NamedTuple):
    """For one claim, by node."""

    claim: ClaimInfo
    pool: Pool | None
    picks: Column
    provisions: Mask
    """Whether the class can make volumes there."""
    has_capacity: Mask

    @property
    def has_free_volume(self) -> Mask:
        found: Mask = self.picks != NO_VOLUME
        return found

    def drivers(self) -> Iterator[tuple[str, Mask]]:
        """Each driver of the free volumes, with the nodes where the claim would get one of them."""
        found = self.has_free_volume
        for driver, volumes in self.pool.by_driver.items() if self.pool else ():
            yield driver, found & volumes[np.where(found, self.picks, 0)]

    def volume_at(self, row: int) -> str:
        """Empty if one must be provisioned."""
        return self.pool.volumes[self.picks[row]].name if self.pool and self.picks[row] != NO_VOLUME else ""


class Supply:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._stamps = -1, -1
        self._pools: dict[str, Pool] = {}
        self._largest_volumes: dict[str, Column] = {}

    def offers(self, claims: Iterable[ClaimInfo], nodes: NodeView) -> Iterator[Offer]:
        """For the claims of one pod, on all nodes. As in Kubernetes the smallest claim chooses first."""
        storage = self._storage
        if self._stamps != (stamps := (storage.supply_stamp, nodes.table.info_stamp)):
            self._stamps, self._pools, self._largest_volumes = stamps, {}, {}
        rivals: defaultdict[str, list[Column]] = defaultdict(list)
        for claim in sorted(claims, key=lambda claim: claim.traits.size):
            name = claim.traits.storage_class
            pool, storage_class = self._pool(name, nodes), storage.classes[name]
            taken = storage.claims.chosen_volumes
            picks = pool.pick(claim, taken, rivals[name]) if pool else np.full(len(nodes), NO_VOLUME)
            rivals[name].append(picks)
            provisions = matching_terms(nodes, storage_class.reach if storage_class.provisioner else ())
            yield Offer(claim, pool, picks, provisions, self._has_capacity(claim, storage_class, nodes))

    def _pool(self, storage_class: str, nodes: NodeView) -> Pool | None:
        if storage_class not in self._pools and (volumes := self._storage.free_volumes.get(storage_class)):
            self._pools[storage_class] = Pool(volumes.values(), nodes)
        return self._pools.get(storage_class)

    def _has_capacity(self, claim: ClaimInfo, storage_class: ClassInfo, nodes: NodeView) -> Mask:
        storage = self._storage
        driver = storage.drivers.get(storage_class.provisioner)
        if not (storage.settings.checks_capacity and driver and driver.reports_capacity):
            return everywhere(nodes)
        if storage_class.name not in self._largest_volumes:
            largest = self._largest_volumes[storage_class.name] = np.zeros(len(nodes), np.int64)
            for capacity in storage.capacities.values():
                if capacity.storage_class == storage_class.name and capacity.nodes is not None:
                    np.maximum(largest, capacity.largest_volume * matching_selector(nodes, capacity.nodes), out=largest)
        return self._largest_volumes[storage_class.name] >= claim.traits.size
