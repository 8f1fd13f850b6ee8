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
        self._vacated: dict[Key, Holding] = {}
        """The claims whose pods a trial has taken off, to see what that would free. Nothing is bound meanwhile."""
        self._deserted: dict[Key, Holding] = {}
        """Those whose pods have ended."""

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
        self._stale[key] = None

    def postpone(self) -> None:
        """While nobody reads it. Every claim must be reviewed before somebody does."""
        self._stale.clear()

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
        if not self._stale:
            return
        stale, self._stale = self._stale, {}
        was_imagining = bool(self._vacated)
        for key in stale:
            self._vacated.pop(key, None)
            self._deserted.pop(key, None)
            holding = self._holding(key)
            if holding and holding.is_leaving and key not in self._users:
                (self._vacated if self._is_taken_off(key) else self._deserted)[key] = holding
            else:
                self._replace(key, holding)
        for key in stale.keys() & self._vacated.keys():
            self._replace(key, None)
        # A trial that imagines pods gone looks ahead, so it also sees free what Kubernetes is about to free.
        for key in self._deserted if was_imagining != bool(self._vacated) else stale.keys() & self._deserted.keys():
            self._replace(key, None if self._vacated else self._deserted[key])

    def _replace(self, key: Key, new: Holding | None) -> None:
        if old := self._holdings.pop(key, None):
            self._count(key, old, -1)
        if new:
            self._holdings[key] = new
            self._count(key, new, 1)
        if (old and old.use) != (new and new.use):
            self._touch(pool for each in (old, new) if each for pool in each.pools)

    def _is_taken_off(self, key: Key) -> bool:
        claim = find_claim(self._state.catalog, key)
        tasks = (self._state.tasks.get(each.uid) for each in (claim.consumers if claim else ()))
        return any(task and task.state is TaskState.ABSENT for task in tasks)

    def _holding(self, key: Key) -> Holding | None:
        claim, users = find_claim(self._state.catalog, key), self._users.get(key, {})
        allocations = {choice.allocation.results for choice in users.values() if choice}
        can_be_freed, tasks = True, []
        if claim and claim.allocation:
            allocations.add(claim.allocation.results)
            tasks = [self._state.tasks.get(each.uid) for each in claim.consumers]
            is_ours_to_free = all(task in users or _has_left(task, key) for task in tasks)
            can_be_freed = FINALIZER in claim.finalizers and bool(tasks or users) and is_ours_to_free
        if not allocations:
            return None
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


def _has_left(task: Task | None, claim: Key) -> bool:
    """A consumer that is not known is taken to have gone."""
    if task is None or task.state in _FINISHED:
        return True
    return task.state is TaskState.ABSENT and claim in claim_keys(task.info)
