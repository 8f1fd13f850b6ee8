"""The caches of one member, for as long as they can all be trusted."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from pumice.api import kinds
from pumice.api.dispatch import HUB, HUB_UID
from pumice.api.objects import JsonObject, Key
from pumice.kube.client import Client
from pumice.kube.errors import Unreachable
from pumice.kube.informer import Informer
from pumice.kube.listwatch import Timing
from pumice_controllers.dispatcher.board import promise
from pumice_controllers.dispatcher.demand import unbound_pods
from pumice_controllers.dispatcher.hub import identify
from pumice_controllers.dispatcher.line import Line
from pumice_controllers.dispatcher.views import MemberPod, member_pod
from pumice_controllers.fit.room import Room
from pumice_controllers.fit.views import HOLDING_ROOM, Need, fit_node
from pumice_controllers.job.views import JobView


class Connection:
    def __init__(
        self, client: Client, cluster_id: str, hub_id: str, timing: Timing, on_room: Callable[[bool], None]
    ) -> None:
        """`on_room` is told of each change to the room, and whether it could let a job fit that did not before."""
        self.client, self.cluster_id, self.is_hub = client, cluster_id, cluster_id == hub_id
        self.copies = Informer(client, kinds.JOB, partial(_copy_from, hub_id), timing=timing)
        self.changed = asyncio.Event()
        """Set when a cache has come or gone."""
        self.lost = ""
        """Why it has to end, though its caches may not know yet."""
        self._timeout = timing.unreachable_after_seconds
        self._room, self._on_room = Room(), on_room
        nodes = Informer(client, kinds.NODE, fit_node, timing=timing)
        pods = Informer(client, kinds.POD, member_pod, field_selector=HOLDING_ROOM, timing=timing)
        self._bound = pods.index(lambda pod: [(pod.job_uid, pod.task)] if pod.job_uid else [])
        self.caches: list[Informer[Any]] = [nodes, pods] if self.is_hub else [nodes, pods, self.copies]
        nodes.subscribe(self._room.node_changed)
        nodes.subscribe(lambda *_: on_room(True))
        pods.subscribe(self._pod_changed)
        for cache in self.caches:
            cache.on_state_change(self.changed.set)

    @property
    def synced(self) -> bool:
        return all(cache.available for cache in self.caches)

    @property
    def falters(self) -> bool:
        """Its watches fail, though not yet for so long that the member is unready."""
        return any(cache.feed.last_error for cache in self.caches)

    def free_room(self, line: Line) -> Room:
        """Less what dispatched jobs have yet to take. It is worked out from stored objects, so a restart loses none."""
        room = self._room.copy()
        promised: list[tuple[Need, int]] = []
        for job, placement in line.holders.get(self.cluster_id, {}).values():
            promised += unbound_pods(job, partial(self._count, job.uid if placement.in_place else placement.copy_uid))
        promise(room, promised)
        return room

    def drained_room(self, line: Line) -> Room:
        room = self._room.copy()
        for job, placement in line.holders.get(self.cluster_id, {}).values():
            for task in job.tasks:
                for pod in self._bound[job.uid if placement.in_place else placement.copy_uid, task]:
                    room.give(*pod.bound)
        return room

    async def confirm(self) -> None:
        """Ends the connection unless its cluster answers. Watches take half a minute to notice one that hangs."""
        try:
            async with asyncio.timeout(self._timeout):
                if await identify(self.client) == self.cluster_id:
                    return
            self.lost = "another cluster answers at the member's address"
        except TimeoutError:
            self.lost = "no answer from the API server: timed out"
        self.changed.set()
        raise Unreachable(self.lost)

    def _count(self, job_uid: str, task: str) -> int:
        return self._bound.count((job_uid, task))

    def _pod_changed(self, key: Key, old: MemberPod | None, new: MemberPod | None) -> None:
        self._room.pod_changed(key, old.bound if old else None, new.bound if new else None)
        # A job's pod may be bound elsewhere than where its room was promised.
        self._on_room(old is not None or bool(new and new.job_uid))


def _copy_from(hub_id: str, raw: JsonObject) -> JobView | None:
    labels = raw["metadata"].get("labels") or {}
    return JobView.of(raw) if labels.get(HUB) == hub_id and HUB_UID in labels else None
