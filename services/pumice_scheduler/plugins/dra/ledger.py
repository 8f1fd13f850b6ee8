"""Who holds which devices: claims as the API server has them, and the pods that this scheduler has placed."""

from collections.abc import Iterable
from typing import NamedTuple

from pumice.api.objects import Key
from pumice_scheduler.engine.facts.dra import FINALIZER, ResourceClaimInfo
from pumice_scheduler.engine.facts.dra_devices import PoolId
from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.state import State
from pumice_scheduler.engine.task_states import TaskState
from pumice_scheduler.plugins.dra.grants import ClaimChoice, ClaimGrant
from pumice_scheduler.plugins.dra.inventory import Inventory
from pumice_scheduler.plugins.dra.pod_claims import claim_keys, find_claim
from pumice_scheduler.plugins.dra.pools import Stock, Use, draws

_FINISHED = (TaskState.SUCCEEDED, TaskState.FAILED)


class Holding(NamedTuple):
    use: Use
    pools: tuple[PoolId, ...]
    users: tuple[Task, ...] | None
    """The pods on nodes whose leaving would free it. None if that would not be enough."""
    is_leaving: bool
    """Whether it will be free once its pods have terminated and Kubernetes has noticed."""


class Ledger:
    """A claim keeps its devices until the API server shows it without them, whatever became of its pods."""

    def __init__(self, state: State, inventory: Inventory) -> None:
        self._state, self._inventory = state, inventory
        self.used: dict[Stock, int] = {}
        self.lasting: dict[Stock, int] = {}
        """Without the claims that are leaving."""
        self._holdings: dict[Key, Holding] = {}
        self._by_pool: dict[PoolId, dict[Key, Holding]] = {}
        self._users: dict[Key, dict[Task, ClaimChoice | None]] = {}
        self._booked: dict[Task, list[Key]] = {}
        self._stale: dict[Key, None] = {}

    def book(self, task: Task, times: int) -> None:
        if times > 0:
            choices = grant.choices if (grant := task.grant(ClaimGrant)) else {}
            keys = self._booked[task] = list(choices) if grant else claim_keys(task.info)
            for key in keys:
                self._users.setdefault(key, {})[task] = choices.get(key)
        else:
            for key in (keys := self._booked.pop(task, [])):
                del self._users[key][task]
                if not self._users[key]:
                    del self._users[key]
        for key in keys:
            self.review(key)

    def review(self, key: Key) -> None:
        if key in self._holdings or key in self._users or self._has_allocation(key):
            self._stale[key] = None
        else:
            self._stale.pop(key, None)

    def review_pool(self, pool: PoolId) -> None:
        self._stale |= dict.fromkeys(self._by_pool.get(pool, ()))

    def choice_for(self, claim: ResourceClaimInfo) -> ClaimChoice | None:
        """What the claim has, or has been promised through another pod."""
        if claim.allocation:
            return ClaimChoice(claim.uid, claim.allocation)
        return next((each for each in self._users.get(claim.key, {}).values() if each and each.uid == claim.uid), None)

    def users(self, key: Key) -> Iterable[Task]:
        return self._users.get(key, ())

    def holdings_in(self, pools: Iterable[PoolId]) -> list[Holding]:
        return list({key: each for pool in pools for key, each in self._by_pool.get(pool, {}).items()}.values())

    def settle(self) -> None:
        """Call it before reading. Deferred to here, since a task is unbooked before its new state is known."""
        stale, self._stale = self._stale, {}
        for key in stale:
            old, new = self._holdings.pop(key, None), self._holding(key)
            if old:
                self._count(key, old, -1)
            if new:
                self._holdings[key] = new
                self._count(key, new, 1)
            if (old and old.use) != (new and new.use):
                self._touch(pool for each in (old, new) if each for pool in each.pools)

    def _has_allocation(self, key: Key) -> bool:
        return bool((claim := find_claim(self._state.catalog, key)) and claim.allocation)

    def _holding(self, key: Key) -> Holding | None:
        claim, users = find_claim(self._state.catalog, key), self._users.get(key, {})
        allocations = {choice.allocation.results for choice in users.values() if choice}
        can_be_freed, tasks = True, []
        if claim and claim.allocation:
            allocations.add(claim.allocation.results)
            tasks = [self._state.tasks.get(each.uid) for each in claim.consumers]
            can_be_freed = FINALIZER in claim.finalizers and bool(tasks or users) and all(map(_is_or_was_placed, tasks))
        absent = [task for task in tasks if task and task.state is TaskState.ABSENT]
        if not allocations or (can_be_freed and absent and not users and all(tasks)):
            return None  # in the second case a trial has taken its pods off, to see what that would free
        use: dict[Stock, int] = {}
        results = [result for each in allocations for result in each]
        for result in results:
            for stock, amount, _ in draws(result, self._inventory.pools.get(result.device.pool)):
                use[stock] = use.get(stock, 0) + amount
        return Holding(
            use,
            tuple(sorted({result.device.pool for result in results})),
            tuple(users) if can_be_freed and users and all(tasks) else None,
            can_be_freed and all(task.state is TaskState.RELEASING for task in users),
        )

    def _count(self, key: Key, holding: Holding, times: int) -> None:
        for tally in (self.used,) if holding.is_leaving else (self.used, self.lasting):
            add_use(tally, holding.use, times)
        for pool in holding.pools:
            if times > 0:
                self._by_pool.setdefault(pool, {})[key] = holding
            else:
                del self._by_pool[pool][key]
                if not self._by_pool[pool]:
                    del self._by_pool[pool]

    def _touch(self, pools: Iterable[PoolId]) -> None:
        table = self._state.nodes
        for pool in filter(None, map(self._inventory.pools.get, pools)):
            for node in filter(None, map(table.by_name.get, pool.nodes)):
                table.touch(node)


def add_use(tally: dict[Stock, int], use: Use, times: int) -> None:
    for stock, amount in use.items():
        if total := tally.get(stock, 0) + amount * times:
            tally[stock] = total
        else:
            tally.pop(stock, None)


def _is_or_was_placed(task: Task | None) -> bool:
    """A consumer that is not known is taken to have gone."""
    return task is None or task.node is not None or task.state is TaskState.ABSENT or task.state in _FINISHED
