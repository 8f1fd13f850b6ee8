"""Says for many nodes at once whether they can serve a pod's unallocated claims."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from pumice_scheduler.engine.facts.dra_claims import ClaimSpec
from pumice_scheduler.engine.nodes import Column, Node, NodeView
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
        wide = tuple(spec for spec in specs if self._span(spec)[0])
        if any(self._span(spec)[1] for spec in wide):
            reached = (self._inventory.reached_by(node) if node else [] for node in nodes)
            return np.fromiter((self._code(specs, each) for each in reached), np.int64, len(nodes))
        local = tuple(spec for spec in specs if spec not in wide)
        codes = nodes.tracked((self, self._era, local), partial(self._local_code, local))
        if not wide:
            return codes
        zones, batches = self._inventory.zones()
        by_zone = np.array([self._code(wide, each) for each in batches], np.int64)
        return np.where(codes > 0, codes, by_zone[zones[nodes.rows]])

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

    def _local_code(self, specs: Specs, node: Node) -> int:
        return self._code(specs, self._inventory.local_to(node))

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
