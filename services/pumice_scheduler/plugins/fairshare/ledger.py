"""Each namespace's usage: the integral over time of what it held, of which half is forgotten in every half-life."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pumice_scheduler.engine.resources import PODS, Resources, Tally, add, excess
from pumice_scheduler.engine.usage import UsageRecord

MOST_IDLE_NAMESPACES = 5000
LONGEST_GUESS_SECONDS = 300.0
"""The most that is charged for pods which ended while no scheduler was looking."""
_NEGLIGIBLE_POD_SECONDS = 1e-3


class RunningPod(NamedTuple):
    namespace: str
    requests: Resources
    bound: float
    """When; 0 if it does not say."""


def accrue(used: dict[str, float], amounts: Mapping[str, float], factor: float) -> None:
    for name, amount in amounts.items():
        used[name] = used.get(name, 0.0) + amount * factor


@dataclass(slots=True)
class _Account:
    time: float
    used: dict[str, float] = field(default_factory=dict)
    """As of `time`, since when `held` has not changed."""
    held: Tally = field(default_factory=dict)


class Ledger:
    """What is held changes in steps, so the integral has a closed form, and nothing is done between the steps."""

    def __init__(self, half_life: float) -> None:
        self._decay_rate = math.log(2) / half_life
        self._accounts: dict[str, _Account] = {}

    def hold(self, namespace: str, amounts: Resources, times: int, now: float) -> None:
        add(self._account_at(namespace, now).held, amounts, times)

    def held(self, namespace: str) -> Resources:
        return account.held if (account := self._accounts.get(namespace)) else {}

    def used(self, namespace: str, now: float) -> dict[str, float]:
        if (account := self._accounts.get(namespace)) is None:
            return {}
        if now <= account.time:  # a clock may be set back
            return dict(account.used)
        left = self._left_after(now - account.time)
        used = {name: amount * left for name, amount in account.used.items()}
        accrue(used, account.held, self._worth(now - account.time))
        return used

    def restore(self, record: UsageRecord, running: Iterable[RunningPod], now: float) -> None:
        """Add a record, and what has been used since. The pods that are on nodes now must be held already."""
        recorded = min(record.time, now)
        gap = now - recorded
        for namespace, used in record.used.items():
            self._charge(namespace, used, self._left_after(gap), now)
        for namespace, requests, bound in running:
            if 0 < (since := max(recorded, bound)) < now:
                self._charge(namespace, requests, self._worth(now - since), now)
        # Nobody knows when the others ended, so they are taken to have run for half of the gap.
        guess = min(gap / 2, LONGEST_GUESS_SECONDS)
        worth = self._worth(guess) * self._left_after(gap - guess)
        for namespace, held in record.held.items():
            self._charge(namespace, excess(held, self.held(namespace)), worth, now)

    def take_record(self, now: float, weight: Callable[[str], float]) -> UsageRecord:
        """It also forgets the idle namespaces whose usage has faded, and the lightest of them if there are too many."""
        used: dict[str, Mapping[str, float]] = {}
        held: dict[str, Resources] = {}
        for namespace in sorted(self._accounts, key=weight, reverse=True):
            usage, idle = self.used(namespace, now), len(used) - len(held)
            if amounts := self.held(namespace):
                used[namespace], held[namespace] = usage, dict(amounts)
            elif usage.get(PODS, 0) >= _NEGLIGIBLE_POD_SECONDS and idle < MOST_IDLE_NAMESPACES:
                used[namespace] = usage
            else:
                del self._accounts[namespace]
        return UsageRecord(now, used, held)

    def _account_at(self, namespace: str, now: float) -> _Account:
        account = self._accounts.get(namespace) or self._accounts.setdefault(namespace, _Account(now))
        if account.time != now:
            account.used, account.time = self.used(namespace, now), now
        return account

    def _charge(self, namespace: str, amounts: Mapping[str, float], factor: float, now: float) -> None:
        accrue(self._account_at(namespace, now).used, amounts, factor)

    def _left_after(self, seconds: float) -> float:
        return math.exp(-self._decay_rate * seconds)

    def _worth(self, seconds: float) -> float:
        """What is left of so many seconds of use when the last of them has passed."""
        return -math.expm1(-self._decay_rate * seconds) / self._decay_rate
