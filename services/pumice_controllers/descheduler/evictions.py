"""Carries out the moves of a pass, and leaves a record of each."""

from collections.abc import Iterable

import structlog

from pumice.api.eviction import EVICTED_BECAUSE_OF
from pumice.api.kinds import POD, POD_GROUP
from pumice.api.objects import Key
from pumice.kube.errors import ApiError, KubeError, NotLeader
from pumice.kube.events import Subject
from pumice.kube.evicting import Eviction, evict, rehearse
from pumice.runtime.component import Fault
from pumice.runtime.manager import Manager
from pumice_controllers.descheduler import metrics
from pumice_controllers.descheduler.caches import Caches
from pumice_controllers.descheduler.deciding import Decision
from pumice_controllers.descheduler.free_nodes import Freeing
from pumice_controllers.descheduler.holds import Holds
from pumice_controllers.descheduler.plan import Move
from pumice_controllers.descheduler.policy import FREE_NODES
from pumice_controllers.fit.room import bar
from pumice_controllers.wording import some

log = structlog.get_logger()

_REASON = "Descheduled"


class Evictions:
    def __init__(self, manager: Manager, caches: Caches, holds: Holds) -> None:
        self._client, self._events, self._caches, self._holds = manager.client, manager.events, caches, holds
        self._done: list[Move] = []
        self._error: str | None = None

    def announce(self, moves: Iterable[Move]) -> None:
        """A dry run writes nothing, not even an Event."""
        for move in moves:
            log.info("pod would be evicted (dry run)", **_fields(move))
            metrics.EVICTIONS.labels(move.strategy, "dry_run").inc()

    async def carry_out(self, decision: Decision) -> tuple[list[Move], list[Fault]]:
        """The moves that were made, or may have been."""
        self._done, self._error = [], None
        for freeing in decision.planned_freeings:
            await self._free(freeing)
        for move in decision.moves:
            if move.strategy != FREE_NODES and self._still_stands(move):
                await self._evict(move)
        hint = "check the descheduler's rights, and the cluster's admission rules"
        return self._done, [Fault(f"in the last pass, {self._error}", hint)] if self._error else []

    async def _free(self, freeing: Freeing) -> None:
        """Some of the moves would help nobody, so none is made unless all would be allowed."""
        group, moves = freeing.gang.group, freeing.moves
        for move in moves:
            if not await self._rehearse(move):
                return
        try:
            await self._holds.begin(freeing)
        except KubeError as error:
            self._holds.end(group.uid)
            self._error = f"nodes could not be kept for PodGroup {group.key}: {error}"
            log.warning("nodes not kept for a gang", group=str(group.key), error=str(error))
            return
        if not (self._holds.is_wanted(group.uid) and all(map(self._still_stands, moves))):
            self._holds.end(group.uid)
            return
        for move in moves:
            if not await self._evict(move):
                self._holds.end(group.uid)
                return
        names = some(str(move.pod.key) for move in moves)
        message = f"descheduling: evicted {names} to make room for this group on {some(freeing.nodes)}"
        self._events.normal(Subject(POD_GROUP, group.key, group.uid), "EvictedOthers", message)

    def _still_stands(self, move: Move) -> bool:
        """Since the decision, its gang may have lost a pod, or its target may have been closed."""
        pod, target = self._caches.pods.get(move.pod.key), self._caches.nodes.get(Key("", move.shift.target))
        if pod is None or target is None or pod.uid != move.pod.uid:
            return False
        return pod.running and pod.group not in self._caches.shaken and not bar(target.fit, pod.need.rules)

    async def _rehearse(self, move: Move) -> bool:
        try:
            return await rehearse(self._client, _eviction(move))
        except KubeError as error:
            self._failed(move, error)
            return False

    async def _evict(self, move: Move) -> bool:
        """False unless the pod is known to be going."""
        pod = move.pod
        self._caches.evicted.add(pod.uid)
        try:
            if not await evict(self._client, _eviction(move), self._events):
                return True
        except KubeError as error:
            self._caches.evicted.discard(pod.uid)
            if not isinstance(error, ApiError) or error.code >= 500:  # it may have happened
                self._done.append(move)
            self._failed(move, error)
            return False
        self._done.append(move)
        log.info("pod evicted", **_fields(move))
        metrics.EVICTIONS.labels(move.strategy, "evicted").inc()
        message = f"{EVICTED_BECAUSE_OF}{move.cause}: {move.detail}"
        self._events.warning(Subject(POD, pod.key, pod.uid), "Evict", message)
        return True

    def _failed(self, move: Move, error: KubeError) -> None:
        if isinstance(error, NotLeader):
            raise error
        if isinstance(error, ApiError) and error.code < 500:
            self._caches.refused.add(move.pod.uid)
        is_refusal = isinstance(error, ApiError) and error.code == 429
        metrics.EVICTIONS.labels(move.strategy, "refused" if is_refusal else "error").inc()
        log.warning("eviction refused" if is_refusal else "eviction failed", pod=str(move.pod.key), error=str(error))
        self._events.warning(Subject(POD, move.pod.key, move.pod.uid), "FailedEviction", f"{move.cause}: {error}")
        if not is_refusal:
            self._error = f"pod {move.pod.key} could not be evicted: {error}"


def _eviction(move: Move) -> Eviction:
    pod = move.pod
    return Eviction(pod.key, pod.uid, pod.group.name if pod.group else "", move.cause, move.detail, _REASON)


def _fields(move: Move) -> dict[str, str]:
    pod = move.pod
    return {"pod": str(pod.key), "node": pod.node, "strategy": move.strategy, "why": move.cause, "detail": move.detail}
