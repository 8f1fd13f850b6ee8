"""Says for many nodes at once whether they can serve a pod's unallocated claims."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import lru_cache, partial

import numpy as np

from pumice_scheduler.engine.facts.dra_claims import MOST_DEVICES, ClaimSpec
from pumice_scheduler.engine.node_labels import everywhere
from pumice_scheduler.engine.nodes import Column, NodeView
from pumice_scheduler.engine.plugin import Refusal
from pumice_scheduler.plugins.dra.inventory import Inventory
from pumice_scheduler.plugins.dra.pools import Batch, Pool, Use
from pumice_scheduler.plugins.dra.solver import GAVE_UP, MOST_STEPS, solve

# Claims on which the search has given up this often get a short one from then on, so a large cluster costs no more.
_LONG_SEARCHES, _SHORT_SEARCH_STEPS = 3, 300
_MOST_REASONS = 4096

Specs = tuple[ClaimSpec, ...]


class Fitting:
    """For one tally of what is in use. Whoever changes that for a node's own devices touches the node."""

    def __init__(self, inventory: Inventory, used: Use) -> None:
        self._inventory, self._used = inventory, used
        self._codes: dict[str, int] = {"": 0}
        self._reasons = [""]
        self._era = 0
        self._spans: dict[ClaimSpec, tuple[bool, bool]] = {}
        self._given_up: dict[Specs, int] = {}

    def forget(self) -> None:
        """The devices or their classes have changed."""
        self._spans.clear()
        self._given_up.clear()

    def refusals(self, specs: Specs, nodes: NodeView, *, resolvable: bool) -> Iterator[Refusal]:
        if len(self._reasons) + len(self._spans) > _MOST_REASONS:
            self.forget()
            self._codes, self._reasons, self._era = {"": 0}, [""], self._era + 1
        codes = self._codes_of(specs, nodes)
        for code in np.flatnonzero(np.bincount(codes)).tolist():
            if code:
                yield Refusal(f"cannot allocate all claims ({self._reasons[code]})", codes == code, resolvable)

    def _codes_of(self, specs: Specs, nodes: NodeView) -> Column:
        """Any placement can change what wide pools have left, so those answers are not kept by node."""
        if not any(self._span(spec)[0] for spec in specs):
            return self._on_local_devices(specs, nodes)
        parts = [part for spec in specs for part in _independent_parts(spec)]
        wide = tuple(part for part in parts if self._span(part)[0])
        if any(self._span(part)[1] for part in wide):
            return self._on_both(specs, nodes)
        codes = self._on_local_devices(tuple(part for part in parts if part not in wide), nodes)
        return np.where(codes > 0, codes, self._on_wide_devices(wide, nodes))

    def _on_local_devices(self, specs: Specs, nodes: NodeView) -> Column:
        return nodes.tracked((self, self._era, specs), lambda node: self._code(specs, self._inventory.local_to(node)))

    def _on_wide_devices(self, specs: Specs, nodes: NodeView) -> Column:
        zones, batches = self._inventory.zones()
        wanted, places = np.unique(zones[nodes.rows], return_inverse=True)
        return np.array([self._code(specs, batches[zone]) for zone in wanted.tolist()], np.int64)[places]

    def _on_both(self, specs: Specs, nodes: NodeView) -> Column:
        """A node needs a search of its own only if neither kind of device is enough, and it has a free one."""
        asks = [ask for spec in specs for ask in spec.asks]
        unsure = everywhere(nodes)
        if all(ask.count for ask in asks):
            unsure = (self._on_local_devices(specs, nodes) > 0) & (self._on_wide_devices(specs, nodes) > 0)
        inventory, zones = self._inventory, self._inventory.zones()[0]
        codes = np.zeros(len(nodes), np.int64)
        known: dict[Hashable, int] = {}
        for index, node in enumerate(nodes):
            if node and unsure[index]:
                own = [inventory.matches(inventory.local_to(node), ask) for ask in asks]
                has_free = any(option.is_free(self._used) for each in own for option in each.options)
                case = node if has_free else (zones[node.row], *((len(each.options), each.remark) for each in own))
                if case not in known:
                    known[case] = self._code(specs, inventory.reached_by(node))
                codes[index] = known[case]
        return codes

    def _span(self, spec: ClaimSpec) -> tuple[bool, bool]:
        """Whether it could get devices from a wide pool, and whether from one that has devices of single nodes."""
        if not self._inventory.wide_pools:
            return False, True
        if spec not in self._spans:
            local = (pool for pool in self._inventory.pools.values() if pool.nodes)
            self._spans[spec] = self._may_use(spec, self._inventory.wide_pools.values()), self._may_use(spec, local)
        return self._spans[spec]

    def _may_use(self, spec: ClaimSpec, pools: Iterable[Pool]) -> bool:
        return any(any(self._inventory.matches(pool.batches, ask)) for pool in pools for ask in spec.asks)

    def _code(self, specs: Specs, batches: Sequence[Batch]) -> int:
        steps = MOST_STEPS if self._given_up.get(specs, 0) < _LONG_SEARCHES else _SHORT_SEARCH_STEPS
        outcome = solve(specs, partial(self._inventory.matches, batches), self._used, steps)
        if not isinstance(outcome, str):
            return 0
        if outcome == GAVE_UP:
            self._given_up[specs] = self._given_up.get(specs, 0) + 1
        if outcome not in self._codes:
            self._codes[outcome] = len(self._reasons)
            self._reasons.append(outcome)
        return self._codes[outcome]


@lru_cache(maxsize=256)
def _independent_parts(spec: ClaimSpec) -> Specs:
    """Its requests one by one, if nothing ties them together but that each needs devices of its own."""
    most = sum(max(ask.count or MOST_DEVICES for ask in alternatives) for alternatives in spec.requests)
    if spec.constraints or most > MOST_DEVICES or any(ask.is_admin for ask in spec.asks):
        return (spec,)
    return tuple(ClaimSpec((alternatives,)) for alternatives in spec.requests)
