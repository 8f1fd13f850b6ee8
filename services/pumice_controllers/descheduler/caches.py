"""The descheduler's caches, and a snapshot of them that a thread can work on."""

import asyncio
from typing import Any, TypeVar

from pumice.api import kinds
from pumice.api.objects import Key
from pumice.kube.informer import Informer
from pumice.runtime.manager import Manager
from pumice_controllers.descheduler import views
from pumice_controllers.descheduler.owners import batch_job_view, vcjob_view
from pumice_controllers.descheduler.pods import Pod, pod_view
from pumice_controllers.descheduler.schedulers import shard_nodes
from pumice_controllers.descheduler.snapshot import Snapshot

T = TypeVar("T")


class Caches:
    def __init__(self, manager: Manager) -> None:
        self.client = manager.client
        self.nodes = manager.informer(kinds.NODE, views.node_view)
        self.pods = manager.informer(kinds.POD, pod_view)
        self.groups = manager.informer(kinds.POD_GROUP, views.group_view)
        self.queues = manager.informer(kinds.QUEUE, views.queue_view)
        self._budgets = manager.informer(kinds.DISRUPTION_BUDGET, views.budget_view)
        self._vcjobs = manager.informer(kinds.JOB, vcjob_view)
        self._batch_jobs = manager.informer(kinds.BATCH_JOB, batch_job_view)
        self._priorities = manager.informer(kinds.PRIORITY_CLASS, views.priority_value)
        self._claims = manager.informer(kinds.PERSISTENT_VOLUME_CLAIM, views.volume_name)
        self._volumes = manager.informer(kinds.PERSISTENT_VOLUME, views.volume_view)
        self._shards = manager.informer(kinds.NODE_SHARD, shard_nodes)
        self.optional: list[Informer[Any]] = [
            *(self.groups, self.queues, self._budgets, self._vcjobs, self._batch_jobs),
            *(self._priorities, self._claims, self._volumes, self._shards),
        ]
        self.evicted: set[str] = set()
        """The UIDs of pods that we have asked to go, which the cache may not show yet."""
        self.refused: set[str] = set()
        """The UIDs of pods whose eviction the API server has refused."""
        self.shaken: set[Key] = set()
        """The groups that have changed or lost a member, not through us, since the last snapshot."""
        self.pods.subscribe(self._pod_changed)
        self.groups.subscribe(lambda key, *_: self.shaken.add(key))

    async def catch_up(self) -> None:
        """A watch can fall silent for minutes without failing."""
        caches: list[Informer[Any]] = [self.nodes, self.pods, *self.optional]
        await asyncio.gather(*(cache.feed.catch_up() for cache in caches if cache.available))

    def snapshot(self, now: float) -> Snapshot:
        self.shaken.clear()
        pods = list(self.pods.values())
        uids = {pod.uid for pod in pods}
        self.evicted &= uids
        self.refused &= uids
        volumes, claims = _trusted(self._volumes), _trusted(self._claims).items()
        return Snapshot(
            now=now,
            nodes={key.name: node for key, node in self.nodes.items()},
            pods=[pod._replace(running=False, deleting=True) if pod.uid in self.evicted else pod for pod in pods],
            budgets=list(self._budgets.values()) if self._budgets.available else None,
            groups=_trusted(self.groups),
            vcjobs=_trusted(self._vcjobs),
            batch_jobs=_trusted(self._batch_jobs),
            queues={key.name: queue for key, queue in _trusted(self.queues).items()},
            priorities={key.name: value for key, value in _trusted(self._priorities).items()},
            volumes={claim: volume for claim, name in claims if (volume := volumes.get(Key("", name)))},
            shards={key.name: nodes for key, nodes in _trusted(self._shards).items()},
            refused=frozenset(self.refused),
        )

    def _pod_changed(self, _: Key, old: Pod | None, new: Pod | None) -> None:
        if old and old.group and old.serves and not (new and new.serves) and old.uid not in self.evicted:
            self.shaken.add(old.group)


def _trusted(cache: Informer[T]) -> dict[Key, T]:
    return dict(cache.items()) if cache.available else {}
