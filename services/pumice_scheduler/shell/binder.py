"""Carries out binds and evictions, the most urgent of the scheduler's writes."""

import asyncio
import itertools
import time
from collections.abc import Callable
from contextlib import suppress

import structlog

from pumice.api.kinds import POD, POD_GROUP
from pumice.api.objects import JsonObject, format_time
from pumice.kube.client import Client, PatchType
from pumice.kube.errors import ApiError, Conflict, Forbidden, Invalid, KubeError, NotFound, NotLeader
from pumice.kube.events import EventRecorder, Subject
from pumice.kube.pacing import Traffic, doubling_delay, jittered
from pumice.runtime.component import Component
from pumice_scheduler.engine.decisions import Evict
from pumice_scheduler.engine.inputs import BindFailed, EvictionFailed, PodInfo, Update
from pumice_scheduler.shell import metrics

log = structlog.get_logger()

# Measured: fewer leave the API server idle, and with many more it drops the watches that fall behind.
_WORKERS = 32
_ATTEMPTS = 3
_LOOKS_WITHOUT_THE_RIGHT = 7
_DRAIN_SECONDS = 5.0
_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.1, 5.0


class Binder(Component):
    """The engine counts a pod on its node until the watch says otherwise or we tell it that the bind failed."""

    kind = "writer"

    def __init__(self, client: Client, events: EventRecorder, tell_engine: Callable[[Update], None]) -> None:
        super().__init__("binding")
        self.traffic = Traffic()
        self._client, self._events, self._tell_engine = client, events, tell_engine
        self._queue: asyncio.Queue[tuple[PodInfo, str] | Evict] = asyncio.Queue()

    def bind(self, pod: PodInfo, node: str) -> None:
        self._queue.put_nowait((pod, node))

    def evict(self, decision: Evict) -> None:
        self._queue.put_nowait(decision)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as workers:
            for _ in range(_WORKERS):
                workers.create_task(self._work())
            try:
                await asyncio.Future()
            finally:
                # Stopping in the middle of a gang would leave it partly bound until another leader mends it.
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._queue.join(), _DRAIN_SECONDS)

    async def _work(self) -> None:
        while True:
            order = await self._queue.get()
            with self.traffic:
                await (self._evict(order) if isinstance(order, Evict) else self._bind(*order))
            self._queue.task_done()

    async def _bind(self, pod: PodInfo, node: str) -> None:
        started = time.time()
        for attempt in itertools.count(1):
            try:
                await self._client.bind(pod.key, pod.uid, node)
            except NotLeader:
                return  # the process is ending
            except KubeError as error:
                refused = isinstance(error, ApiError) and error.code < 500
                # The bind may have worked all the same, so its room is given up only once we have looked.
                if not await self._is_still_unbound(pod):
                    return
                if refused or attempt >= _ATTEMPTS:
                    log.warning("bind failed", pod=str(pod.key), node=node, error=str(error))
                    self._tell_engine(BindFailed(pod.uid, node, str(error)))
                    return
                await _back_off(attempt)
            else:
                metrics.observe_bind(pod, started, time.time())
                self._events.normal(
                    Subject(POD, pod.key, pod.uid), "Scheduled", f"Successfully assigned {pod.key} to {node}"
                )
                return

    async def _is_still_unbound(self, pod: PodInfo) -> bool:
        """If it is bound or gone, the watch tells the engine."""
        attempt = 0
        while True:
            try:
                current = await self._client.get(POD, pod.key)
            except NotFound:
                return False
            except KubeError as error:
                # A server that is starting up refuses too, but not for long.
                if isinstance(error, Forbidden) and attempt >= _LOOKS_WITHOUT_THE_RIGHT:
                    return True
                await _back_off(attempt := attempt + 1)
            else:
                return current["metadata"]["uid"] == pod.uid and not current["spec"].get("nodeName")

    async def _evict(self, eviction: Evict) -> None:
        pod, message = eviction.pod, f"Pod is evicted, because of {eviction.why}"
        try:
            marked = {"metadata": {"uid": pod.uid}, "status": {"conditions": _eviction_conditions(message)}}
            await self._client.patch(POD, pod.key, marked, subresource="status", patch_type=PatchType.STRATEGIC)
            await self._client.delete(POD, pod.key, uid=pod.uid)
        except (NotFound, Conflict, Invalid):
            return  # it is gone already, and a namesake may have taken its place
        except KubeError as error:
            log.warning("eviction failed", pod=str(pod.key), error=str(error))
            asyncio.get_running_loop().call_later(_LONGEST_RETRY_SECONDS, self._tell_engine, EvictionFailed(pod.uid))
            return
        log.info("pod evicted", pod=str(pod.key), why=eviction.why)
        self._events.warning(Subject(POD, pod.key, pod.uid), "Evict", message)
        self._events.normal(Subject(POD_GROUP, eviction.group.key, eviction.group.uid), "Evict", eviction.why)


def _eviction_conditions(message: str) -> list[JsonObject]:
    common = {"message": message, "lastTransitionTime": format_time(time.time())}
    return [
        {"type": "Ready", "status": "False", "reason": "Evict", **common},
        {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler", **common},
    ]


async def _back_off(attempt: int) -> None:
    await asyncio.sleep(jittered(doubling_delay(attempt, _FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS)))
