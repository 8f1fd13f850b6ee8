"""Keeps the inventory and the ledger in step with the catalog, and wakes the jobs that a change concerns."""

from collections.abc import Hashable, Iterable

from pumice_scheduler.engine.facts.dra import ClaimTemplateInfo, DeviceClassInfo, ResourceClaimInfo
from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.nodes import Node
from pumice_scheduler.engine.reasons import Change
from pumice_scheduler.engine.state import State
from pumice_scheduler.plugins.dra.changes import Changes
from pumice_scheduler.plugins.dra.demands import unreadable
from pumice_scheduler.plugins.dra.fitting import Fitting
from pumice_scheduler.plugins.dra.inventory import Inventory
from pumice_scheduler.plugins.dra.ledger import Ledger
from pumice_scheduler.plugins.dra.pod_claims import claim_keys

_ANY_CLAIM = "any"
_FEWEST_TO_PRUNE = 1024


class Devices:
    """It does nothing until a pod with claims has waited."""

    def __init__(self, state: State) -> None:
        self._state = state
        self.inventory = Inventory(state)
        self.ledger = Ledger(state, self.inventory)
        self.as_things_are = Fitting(self.inventory, self.ledger.used)
        self.if_all_were_free = Fitting(self.inventory, {})
        self._claims = Changes(state.catalog[ResourceClaimInfo])
        self._classes = Changes(state.catalog[DeviceClassInfo])
        self._templates = Changes(state.catalog[ClaimTemplateInfo])
        self._is_needed = self._was_blind = False
        self._waiting: dict[Hashable, dict[Job, None]] = {}
        """By the key of a claim, the jobs that have had a waiting pod with it."""
        self._entries, self._prune_at = 0, _FEWEST_TO_PRUNE

    def follow(self, task: Task) -> None:
        self._is_needed = True
        for key in (_ANY_CLAIM, *claim_keys(task.info)):
            self._waiting.setdefault(key, {})[task.job] = None
            self._entries += 1

    def catch_up(self) -> None:
        if not self._is_needed:
            self.ledger.postpone()
            return
        if self._entries > self._prune_at:
            self._prune()
        is_blind = unreadable(self._state.catalog) is not None
        concerns_all = [self._supply_has_changed(), bool(self._templates.take()), is_blind != self._was_blind]
        self._was_blind = is_blind
        jobs = self._waiting.pop(_ANY_CLAIM, {}) if any(concerns_all) else {}
        for old, new in self._claims.take():
            claim = new or old
            assert claim is not None
            self.ledger.review(claim.key)
            jobs |= self._waiting.pop(claim.key, {})
            if old and old.allocation and not (new and new.allocation == old.allocation):
                self._state.announce(Change.ROOM)
        self.ledger.settle()
        for job in filter(_waits, jobs):
            self._state.reshape(job)
            self._state.touch(job)

    def _supply_has_changed(self) -> bool:
        table = self._state.nodes
        pools, classes = self.inventory.catch_up(), self._classes.take()
        if not (pools or classes):
            return False
        for pool in pools:
            self.ledger.review_pool(pool.id)
        nodes: Iterable[Node | None] = table.by_name.values()
        if not classes and not any(pool.is_wide for pool in pools):
            nodes = (table.by_name.get(name) for pool in pools for name in pool.nodes)
        for node in filter(None, nodes):
            table.touch(node)
        self.as_things_are.forget()
        self.if_all_were_free.forget()
        self._state.announce(Change.NODES)
        return True

    def _prune(self) -> None:
        kept = ((key, dict.fromkeys(filter(_waits, jobs))) for key, jobs in self._waiting.items())
        self._waiting = {key: jobs for key, jobs in kept if jobs}
        self._entries = sum(map(len, self._waiting.values()))
        self._prune_at = max(_FEWEST_TO_PRUNE, 2 * self._entries)


def _waits(job: Job) -> bool:
    return bool(job.unplaced or job.vacancies)
