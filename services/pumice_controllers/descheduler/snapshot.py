"""The cluster as one pass sees it. What could not be read is absent, and spares the pods that depend on it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, TypeVar

from pumice.api.objects import Key
from pumice.api.selectors import LabelSelector
from pumice_controllers.descheduler.owners import BatchJob, VcJob
from pumice_controllers.descheduler.pods import Pod
from pumice_controllers.descheduler.views import Budget, Group, Node, QueueView, Volume

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")


@dataclass(frozen=True)
class Snapshot:
    now: float
    nodes: dict[str, Node]
    pods: list[Pod]
    budgets: list[Budget] | None
    """None if they cannot be read."""
    groups: dict[Key, Group] = field(default_factory=dict)
    vcjobs: dict[Key, VcJob] = field(default_factory=dict)
    batch_jobs: dict[Key, BatchJob] = field(default_factory=dict)
    queues: dict[str, QueueView] = field(default_factory=dict)
    priorities: dict[str, int] = field(default_factory=dict)
    volumes: dict[Key, Volume] = field(default_factory=dict)
    """By claim."""
    shards: dict[str, frozenset[str]] = field(default_factory=dict)
    refused: frozenset[str] = frozenset()
    """The UIDs of pods that an earlier pass could not evict."""

    @cached_property
    def on_node(self) -> dict[str, list[Pod]]:
        return self._staying_by(lambda pod: pod.node)

    @cached_property
    def in_group(self) -> dict[Key | None, list[Pod]]:
        return self._staying_by(lambda pod: pod.group)

    @cached_property
    def of_workload(self) -> dict[str, list[Pod]]:
        return self._staying_by(lambda pod: pod.workload)

    def _staying_by(self, key_of: Callable[[Pod], K]) -> dict[K, list[Pod]]:
        """Without the pods that are being deleted."""
        pods: defaultdict[K, list[Pod]] = defaultdict(list)
        for pod in self.pods:
            if not pod.deleting:
                pods[key_of(pod)].append(pod)
        return dict(pods)


class BySelector(Generic[T]):
    """Each item is filed under one label that its selector demands, so that a pod is not held against all of them."""

    def __init__(self, items: Iterable[tuple[LabelSelector, T]]) -> None:
        self._by_label: dict[tuple[str, str] | None, list[tuple[LabelSelector, T]]] = {}
        for selector, item in items:
            emptiest = min(selector.match_labels.items(), key=self._filed_under, default=None)
            self._by_label.setdefault(emptiest, []).append((selector, item))

    def selecting(self, labels: dict[str, str]) -> list[T]:
        filed = (each for label in (None, *labels.items()) for each in self._by_label.get(label, ()))
        return [item for selector, item in filed if selector.matches(labels)] if self._by_label else []

    def _filed_under(self, label: tuple[str, str]) -> int:
        return len(self._by_label.get(label, ()))
