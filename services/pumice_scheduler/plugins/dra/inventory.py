"""All published devices, by the nodes that reach them."""

from collections.abc import Iterable

import numpy as np

from pumice_scheduler.engine.facts.dra import DeviceClassInfo, SliceInfo
from pumice_scheduler.engine.facts.dra_claims import Ask
from pumice_scheduler.engine.facts.dra_devices import PoolId
from pumice_scheduler.engine.node_labels import matching_terms
from pumice_scheduler.engine.nodes import Column, Node
from pumice_scheduler.engine.state import State
from pumice_scheduler.plugins.dra.changes import Changes
from pumice_scheduler.plugins.dra.pools import Batch, Matches, Pool


class Inventory:
    def __init__(self, state: State) -> None:
        self._table, self._classes = state.nodes, state.catalog[DeviceClassInfo]
        self._changes = Changes(state.catalog[SliceInfo])
        self._slices: dict[PoolId, dict[str, SliceInfo]] = {}
        self.pools: dict[PoolId, Pool] = {}
        self.wide_pools: dict[PoolId, Pool] = {}
        self.device_count = 0
        self._local: dict[str, list[Batch]] = {}
        self._zones: tuple[int, Column, list[list[Batch]]] | None = None

    def catch_up(self) -> list[Pool]:
        """Returns the pools that have changed, both as they were and as they are."""
        changed: dict[PoolId, None] = {}
        for old, new in self._changes.take():
            if old:
                del self._slices[old.pool][old.key.name]
                changed[old.pool] = None
            if new:
                self._slices.setdefault(new.pool, {})[new.key.name] = new
                changed[new.pool] = None
        pools = [pool for each in changed for pool in (self._remove(each), self._add(each)) if pool]
        if any(pool.is_wide for pool in pools):
            self._zones = None
        return pools

    def zones(self) -> tuple[Column, list[list[Batch]]]:
        """Nodes that reach the same wide devices are in one zone. Returns each row's zone, and each zone's devices."""
        nodes = self._table.view()
        if self._zones is None or self._zones[0] != self._table.info_stamp:
            reached: list[list[Batch]] = [[] for _ in range(len(nodes))]
            for batch in (batch for _, pool in sorted(self.wide_pools.items()) for batch in pool.batches):
                for row in () if batch.reach.node else np.flatnonzero(matching_terms(nodes, batch.reach.terms)):
                    reached[row].append(batch)
            numbers: dict[tuple[Batch, ...], int] = {}
            zones = np.array([numbers.setdefault(tuple(each), len(numbers)) for each in reached], np.int64)
            self._zones = self._table.info_stamp, zones, list(map(list, numbers))
        return self._zones[1:]

    def local_to(self, node: Node) -> list[Batch]:
        return self._local.get(node.name, [])

    def reached_by(self, node: Node) -> list[Batch]:
        """Its own devices come first, so that those which others can use are left to them."""
        if not self.wide_pools or node.row < 0:
            return self.local_to(node)
        zones, batches = self.zones()
        return [*self.local_to(node), *batches[zones[node.row]]]

    def matches(self, batches: Iterable[Batch], ask: Ask) -> Matches:
        if not (device_class := self._classes.of("").get(ask.device_class)):
            return Matches([], "the class does not exist")
        found = [batch.matches(ask, device_class.selectors) for batch in batches]
        if len(found) == 1:
            return found[0]
        remark = next((each.remark for each in found if each.remark), "")
        return Matches([option for each in found for option in each.options], remark)

    def _remove(self, name: PoolId) -> Pool | None:
        if pool := self.pools.pop(name, None):
            self.wide_pools.pop(name, None)
            self.device_count -= len(pool.devices)
            for node in pool.nodes:
                self._local[node] = [batch for batch in self._local[node] if batch.pool is not pool]
                if not self._local[node]:
                    del self._local[node]
        return pool

    def _add(self, name: PoolId) -> Pool | None:
        if not self._slices[name]:
            del self._slices[name]
            return None
        pool = self.pools[name] = Pool(self._slices[name].values())
        self.device_count += len(pool.devices)
        if pool.is_wide:
            self.wide_pools[name] = pool
        for batch in (batch for batch in pool.batches if batch.reach.node):
            others = self._local.get(batch.reach.node, ())
            self._local[batch.reach.node] = sorted((*others, batch), key=lambda each: each.pool.id)
        return pool
