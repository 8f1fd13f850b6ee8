"""Binds the pods that have cards on one node one after the other, each under the node's lock if that is wanted."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

import structlog

from pumice.api.kinds import POD
from pumice.kube.client import Client
from pumice.kube.errors import KubeError, NotFound
from pumice.kube.pacing import doubling_delay
from pumice_scheduler.engine.facts.devices import LockNews
from pumice_scheduler.engine.inputs import PodInfo, Update
from pumice_scheduler.plugins.deviceshare.grants import DeviceGrant, NodeLock
from pumice_scheduler.shell.devices.node_lock import AnnotationLock, Locked
from pumice_scheduler.shell.grant_gate import BindRefused, Prepared

log = structlog.get_logger()

PATIENCE_SECONDS = 5.0
"""How long a node's pods wait for its lock without any of them getting it. Then they are placed afresh."""
_FIRST_LOOK_SECONDS, _LONGEST_LOOK_SECONDS = 0.05, 1.0
# Pods that are bound within a second get times that run ahead of the clock, by this much at most.
_LONGEST_LEAD_SECONDS = 30


@dataclass
class _Line:
    """The pods that wait for one node."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    pods: set[str] = field(default_factory=set)
    moved_at: float = field(default_factory=time.monotonic)
    last_second: int = 0


class Turns:
    def __init__(self, client: Client, tell_engine: Callable[[Update], None]) -> None:
        self._client, self._tell_engine = client, tell_engine
        self._lines: dict[tuple[str, type[DeviceGrant]], _Line] = {}
        self._vigils: dict[tuple[str, str], asyncio.Task[None]] = {}

    @asynccontextmanager
    async def prepare(self, pod: PodInfo, node: str, grant: DeviceGrant) -> AsyncIterator[Prepared]:
        key = node, type(grant)
        # A pod is in the line already if the plugin is listed twice.
        if not (grant.lock or grant.in_order) or (key in self._lines and pod.uid in self._lines[key].pods):
            yield Prepared()
            return
        line = self._lines.setdefault(key, _Line())
        if not line.pods:
            line.moved_at = time.monotonic()
        line.pods.add(pod.uid)
        try:
            async with line.turn, self._locked(pod, node, grant.lock, line):
                yield Prepared(grant.annotations(_next_time(line, grant)))
        finally:
            line.pods.discard(pod.uid)
            asyncio.get_running_loop().call_later(_LONGEST_LEAD_SECONDS + 1, self._forget, key)

    def stop(self) -> None:
        for vigil in self._vigils.values():
            vigil.cancel()

    def _forget(self, key: tuple[str, type[DeviceGrant]]) -> None:
        if (line := self._lines.get(key)) and not line.pods and line.last_second + 1 <= time.time():
            del self._lines[key]

    @asynccontextmanager
    async def _locked(self, pod: PodInfo, node: str, wanted: NodeLock | None, line: _Line) -> AsyncIterator[None]:
        if wanted is None:
            yield
            return
        lock, is_left_to_the_node = AnnotationLock(self._client, node, wanted.annotation), False
        try:
            try:
                await _take_in_time(lock, line)
            except Locked as locked:
                self._keep_vigil(node, wanted.annotation)
                raise BindRefused(str(locked)) from None
            yield
            is_left_to_the_node = wanted.released_by_node
            if is_left_to_the_node and await self._has_missed(pod, node):
                is_left_to_the_node = False
        finally:
            try:
                if not is_left_to_the_node:
                    await lock.release()
            except KubeError as error:
                log.warning("node lock not released", node=node, annotation=wanted.annotation, error=str(error))

    async def _has_missed(self, pod: PodInfo, node: str) -> bool:
        """Whether the pod went before it could be bound, so that no device plugin will release its lock."""
        try:
            current = await self._client.get(POD, pod.key)
        except KubeError as error:
            return isinstance(error, NotFound)
        return (current["metadata"]["uid"], current["spec"].get("nodeName")) != (pod.uid, node)

    def _keep_vigil(self, node: str, annotation: str) -> None:
        """The engine avoids the node until its lock ends."""
        self._tell_engine(LockNews(node, annotation, is_held=True))
        if (node, annotation) not in self._vigils:
            self._vigils[node, annotation] = asyncio.create_task(self._await_end(node, annotation))

    async def _await_end(self, node: str, annotation: str) -> None:
        lock = AnnotationLock(self._client, node, annotation)
        with suppress(KubeError):  # the next bind finds out
            while await lock.is_held():  # noqa: ASYNC110 - the cache of nodes leaves this annotation out
                await asyncio.sleep(_LONGEST_LOOK_SECONDS)
        del self._vigils[node, annotation]
        self._tell_engine(LockNews(node, annotation, is_held=False))


async def _take_in_time(lock: AnnotationLock, line: _Line) -> None:
    looks = 0
    while True:
        try:
            await lock.take()
        except Locked:
            if time.monotonic() - line.moved_at > PATIENCE_SECONDS:
                raise
            looks += 1
            await asyncio.sleep(doubling_delay(looks, _FIRST_LOOK_SECONDS, _LONGEST_LOOK_SECONDS))
        else:
            line.moved_at = time.monotonic()
            return


def _next_time(line: _Line, grant: DeviceGrant) -> float:
    """A device plugin serves the pod with the earliest time, so it could mix up two that have the same second."""
    now = time.time()
    second = int(now)
    counts_whole_seconds = grant.annotations(second) == grant.annotations(second + 0.5)
    if not (grant.in_order and counts_whole_seconds):
        return now
    latest = second + _LONGEST_LEAD_SECONDS
    # A time further ahead than ours can be comes from a wrong clock, and cannot be overtaken.
    inherited = grant.latest_time if grant.latest_time <= latest else 0
    line.last_second = min(max(second, line.last_second + 1, inherited + 1), latest)
    return line.last_second
