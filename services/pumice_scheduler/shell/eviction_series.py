"""The metrics of evictions."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from pumice.api.objects import Key
from pumice.runtime.metrics import LiveMetric, Row
from pumice_scheduler.engine.decisions import Evict

_VICTIMS = LiveMetric("volcano_pod_preemption_victims", "Pods in the latest decision of preempt or gangpreempt")
_ATTEMPTS = LiveMetric(
    "volcano_total_preemption_attempts", "Nodes on which preempt or gangpreempt decided to evict", kind="counter"
)
_TRANSACTIONS = LiveMetric(
    "volcano_eviction_transactions_total", "Decisions to evict, each of one pod or more", ["action"], "counter"
)
_EVICTED = LiveMetric(
    "pumice_evictions_total", "Pods that were evicted, by the queue that lost them", ["action", "queue_name"], "counter"
)
_FAILED = LiveMetric(
    "pumice_eviction_failures_total", "Evictions that the API server refused or did not answer", kind="counter"
)

_PREEMPTING = ("preempt", "gangpreempt")
# These series start at 0, since Prometheus sees no increase in a series' first value.
_ACTIONS = (*_PREEMPTING, "reclaim", "gangreclaim")


class EvictionSeries:
    def __init__(self) -> None:
        self._victims = self._attempts = self._failures = 0
        self._transactions = Counter(dict.fromkeys(_ACTIONS, 0))
        self._evicted: dict[str, Counter[str]] = {}
        _VICTIMS.read_from(lambda: [(self._victims,)])
        _ATTEMPTS.read_from(lambda: [(self._attempts,)])
        _TRANSACTIONS.read_from(self._transactions.items)
        _EVICTED.read_from(self._evicted_rows)
        _FAILED.read_from(lambda: [(self._failures,)])

    def queue_changed(self, key: Key, _: object, new: object) -> None:
        """A queue's series come and go with it."""
        if new is None:
            self._evicted.pop(key.name, None)
        else:
            self._evicted.setdefault(key.name, Counter(dict.fromkeys(_ACTIONS, 0)))

    def observe_decision(self, evictions: Sequence[Evict]) -> None:
        self._transactions.update({eviction.why for eviction in evictions})
        if preempted := [eviction.pod for eviction in evictions if eviction.why in _PREEMPTING]:
            self._victims = len(preempted)
            self._attempts += len({pod.node for pod in preempted})

    def observe_evictions(self, evictions: Iterable[Evict]) -> None:
        for eviction in evictions:
            if (by_action := self._evicted.get(eviction.group.queue)) is not None:
                by_action[eviction.why] += 1

    def observe_failure(self) -> None:
        self._failures += 1

    def _evicted_rows(self) -> Iterator[Row]:
        for queue, by_action in self._evicted.items():
            yield from ((action, queue, count) for action, count in by_action.items())
