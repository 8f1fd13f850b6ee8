"""Evicts offline pods, and tells why."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import structlog

from pumice.api.kinds import POD
from pumice.kube.client import Client
from pumice.kube.errors import ApiError
from pumice.kube.events import EventRecorder, Subject
from pumice.kube.evicting import Eviction, evict
from pumice_agent import metrics
from pumice_agent.decisions.pressure import Signal
from pumice_agent.views import PodView

log = structlog.get_logger()

# The chart's admission policy confines the evictions that carry it, and refuses the agent's that do not.
_LABELS = {"pumice.io/evictor": "agent"}


class Cause(NamedTuple):
    label: str
    """For the metric."""
    words: str
    """They follow "because of"."""
    detail: str
    event: str

    @classmethod
    def of(cls, signal: Signal, node: str) -> Self:
        event = f"Evict offline pod due to {signal.resource} resource pressure"
        if signal.interference:
            words = f"interference with online pods on node {node}"
            return cls("interference", words, signal.detail, f"{event}: {signal.detail}")
        return cls(signal.resource, f"{signal.resource} pressure on node {node}", signal.detail, event)

    @classmethod
    def switched_off(cls, node: str) -> Self:
        words, detail = f"the end of oversubscription on node {node}", "its batch resources are no longer offered"
        return cls("switched-off", words, detail, f"Evict offline pod due to {words}")


class Evictor:
    def __init__(self, client: Client, events: EventRecorder) -> None:
        self._client, self._events = client, events
        self._gone: set[str] = set()
        """Evicted, but perhaps still in the cache."""

    def remaining(self, pods: Iterable[PodView]) -> list[PodView]:
        by_uid = {pod.uid: pod for pod in pods}
        self._gone &= by_uid.keys()
        return [pod for uid, pod in by_uid.items() if uid not in self._gone]

    async def evict_one(self, candidates: Iterable[PodView], cause: Cause) -> None:
        for pod in candidates:
            if pod.uid not in self._gone and await self.evict(pod, cause):
                return

    async def evict(self, pod: PodView, cause: Cause) -> bool:
        """Whether the pod has gone."""
        subject = Subject(POD, pod.key, pod.uid)
        eviction = Eviction(pod.key, pod.uid, pod.group, cause.words, cause.detail, "NodePressure", 0, _LABELS)
        try:
            evicted = await evict(self._client, eviction, self._events)
        except ApiError as error:
            log.warning("eviction refused", pod=str(pod.key), why=cause.words, error=str(error))
            self._events.warning(subject, "FailedEviction", f"{cause.words}: {error}")
            metrics.EVICTIONS.labels(cause.label, "refused").inc()
            return False
        self._gone.add(pod.uid)
        if evicted:
            log.info("pod evicted", pod=str(pod.key), why=cause.words, detail=cause.detail)
            self._events.warning(subject, "Evicted", cause.event)
            metrics.EVICTIONS.labels(cause.label, "evicted").inc()
        return True
