"""Counts resource-seconds for billing. It follows the cache of pods, so it needs neither a plugin nor a cycle."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from pumice.api.objects import Key
from pumice.kube.store import Store
from pumice.runtime.metrics import LiveMetric, Row
from pumice_scheduler.engine.resources import CPU, Resources, Tally, add
from pumice_scheduler.shell.caches import GroupView, PodView

MOST_IDLE_ACCOUNTS = 1000
"""A series that comes back starts anew, and Prometheus misses its first seconds. So they stay while they are few."""

_SECONDS = LiveMetric(
    "pumice_resource_seconds_total",
    "Requests of PodGroups' pods times their seconds on nodes, under this leader: cpu in cores, memory in bytes",
    ("queue_name", "namespace_name", "resource"),
    "counter",
)


@dataclass(eq=False, slots=True)
class _Account:
    queue: str
    namespace: str
    time: float
    seconds: dict[str, float] = field(default_factory=dict)
    """As of `time`, since when `held` has not changed."""
    held: Tally = field(default_factory=dict)

    def advance(self, now: float) -> None:
        elapsed, self.time = now - self.time, now
        for name, amount in self.held.items():
            self.seconds[name] = self.seconds.get(name, 0.0) + amount * elapsed


class Meter:
    """Make it at the takeover. It starts from 0, so that no second is counted by two leaders."""

    def __init__(
        self, pods: Store[PodView], groups: Store[GroupView], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._groups, self._clock = groups, clock
        self._accounts: dict[tuple[str, str], _Account] = {}
        self._idle: dict[_Account, None] = {}
        """Those that hold nothing, in the order in which they came to."""
        self._payers: dict[Key, _Account] = {}
        """By pod, since its PodGroup may go first."""
        for key, view in pods.items():
            self._pod_changed(key, None, view)
        pods.subscribe(self._pod_changed)
        _SECONDS.read_from(self._rows)

    def _pod_changed(self, key: Key, old: PodView | None, new: PodView | None) -> None:
        before, after = _billed(old), _billed(new)
        if before is after:
            return
        account = self._payers.pop(key) if before else self._account_for(new)
        account.advance(self._clock())
        add(account.held, before or {}, -1)
        if after:
            add(account.held, after)
            self._payers[key] = account
            self._idle.pop(account, None)
        elif not account.held:
            self._retire(account)

    def _account_for(self, pod: PodView | None) -> _Account:
        assert pod is not None
        namespace = pod.info.key.namespace
        group = self._groups.get(Key(namespace, pod.info.group))
        owner = group.info.queue if group else "", namespace
        return self._accounts.get(owner) or self._accounts.setdefault(owner, _Account(*owner, self._clock()))

    def _retire(self, account: _Account) -> None:
        self._idle[account] = None
        if len(self._idle) > MOST_IDLE_ACCOUNTS:
            oldest = next(iter(self._idle))
            del self._idle[oldest], self._accounts[oldest.queue, oldest.namespace]

    def _rows(self) -> Iterator[Row]:
        now = self._clock()
        for account in self._accounts.values():
            account.advance(now)
            for name, seconds in account.seconds.items():
                yield account.queue, account.namespace, name, seconds / 1000 if name == CPU else seconds


def _billed(view: PodView | None) -> Resources | None:
    """A pod that is being deleted still has its room. One without a PodGroup is another scheduler's."""
    if view and (pod := view.info).node and pod.group and pod.phase not in ("Succeeded", "Failed"):
        return pod.shape.requests
    return None
