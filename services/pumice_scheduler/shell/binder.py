"""Carries out binds, nominations and evictions, the most urgent of the scheduler's writes."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from contextlib import suppress
from functools import partial

import structlog

from pumice.api.kinds import POD
from pumice.api.objects import JsonObject
from pumice.kube.client import Client
from pumice.kube.errors import KubeError, NotLeader
from pumice.kube.events import EventRecorder, Subject
from pumice.kube.pacing import Traffic
from pumice.runtime.component import Component
from pumice_scheduler.engine.decisions import Evict, Nominate
from pumice_scheduler.engine.inputs import BindFailed, PodInfo, Update
from pumice_scheduler.shell import metrics
from pumice_scheduler.shell.evictor import Evictor
from pumice_scheduler.shell.nominator import Nominator
from pumice_scheduler.shell.pod_writes import insist

log = structlog.get_logger()

# Measured: fewer leave the API server idle, and with many more it drops the watches that fall behind.
_WORKERS = 32
_DRAIN_SECONDS = 5.0
# Evictions wait this long for the next of their nominations to be written. The engine holds the room anyway.
_NOMINATION_PATIENCE_SECONDS = 5.0
# Evictions that are decided one by one within this time share their records.
_GATHER_SECONDS = 0.1
# Time for the watch to tell the engine that a claimant has gone, before it hears that the victims stay.
_WATCH_LAG_SECONDS = 1.0


class Binder(Component):
    """The engine counts a pod on its node until the watch says otherwise or we tell it that the bind failed.

    Binds have workers of their own, so that no number of evictions holds them up.
    """

    kind = "writer"

    def __init__(self, client: Client, events: EventRecorder, tell_engine: Callable[[Update], None]) -> None:
        super().__init__("binding")
        self.traffic = Traffic()
        self._client, self._events, self._tell_engine = client, events, tell_engine
        self._nominator = Nominator(client, self.traffic)
        self._evictor = Evictor(client, events, self.traffic, tell_engine)
        self.eviction_series = self._evictor.series
        self._binds: asyncio.Queue[tuple[PodInfo, str]] = asyncio.Queue()
        self._clearances: asyncio.Queue[Callable[[], Coroutine[None, None, None]]] = asyncio.Queue()
        self._gathering: list[Evict] = []
        self._direct_binds = asyncio.Semaphore(_WORKERS)

    def bind(self, pod: PodInfo, node: str) -> None:
        self._nominator.withdraw(pod)
        self._binds.put_nowait((pod, node))

    async def bind_now(
        self, pod: PodInfo, node: str, annotations: Mapping[str, str], instead: Callable[[], Awaitable[object]] | None
    ) -> None:
        """Raises KubeError if the pod is known not to be bound. The caller tells the engine."""
        self._nominator.withdraw(pod)
        await self._nominator.let_finish(pod)
        if instead:
            if annotations:  # whoever binds knows nothing of them
                await self._client.patch(POD, pod.key, {"metadata": {"uid": pod.uid, "annotations": dict(annotations)}})
            await self._write(pod, node, instead)
            return
        async with self._direct_binds:
            with self.traffic:
                await self._write(pod, node, partial(self._client.bind, pod.key, pod.uid, node, annotations))

    def nominate(self, decision: Nominate) -> None:
        for pod, node in decision.nodes:
            self._nominator.want(pod, node)
        self._clearances.put_nowait(partial(self._make_room, decision))

    def evict(self, decision: Evict) -> None:
        if not self._gathering:
            self._clearances.put_nowait(self._evict_gathered)
        self._gathering.append(decision)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as workers:
            for _ in range(_WORKERS):
                workers.create_task(self._work_on_binds())
            workers.create_task(self._work_on_clearances())
            try:
                await asyncio.Future()
            finally:
                # Stopping in the middle of a gang would leave it partly bound until another leader mends it.
                with suppress(TimeoutError):
                    async with asyncio.timeout(_DRAIN_SECONDS):
                        await self._binds.join()
                        await self._clearances.join()

    async def _work_on_binds(self) -> None:
        while True:
            pod, node = await self._binds.get()
            with self.traffic:
                await self._nominator.let_finish(pod)
                await self._bind(pod, node)
            self._binds.task_done()

    async def _bind(self, pod: PodInfo, node: str) -> None:
        try:
            await self._write(pod, node, partial(self._client.bind, pod.key, pod.uid, node))
        except NotLeader:
            return  # the process is ending
        except KubeError as error:
            log.warning("bind failed", pod=str(pod.key), node=node, error=str(error))
            self._tell_engine(BindFailed(pod.uid, node, str(error)))

    async def _write(self, pod: PodInfo, node: str, write: Callable[[], Awaitable[object]]) -> None:
        started = time.time()
        if await insist(self._client, pod, write, _is_bound):
            metrics.observe_bind(pod, started, time.time())
            self._events.normal(
                Subject(POD, pod.key, pod.uid), "Scheduled", f"Successfully assigned {pod.key} to {node}"
            )

    async def _work_on_clearances(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                work = await self._clearances.get()
                tasks.create_task(work()).add_done_callback(lambda _: self._clearances.task_done())

    async def _evict_gathered(self) -> None:
        await asyncio.sleep(_GATHER_SECONDS)
        evictions, self._gathering = self._gathering, []
        await self._evictor.carry_out(evictions)

    async def _make_room(self, decision: Nominate) -> None:
        """Nominations go first: a leader that took over between the two would give the freed room to anyone."""
        async with asyncio.TaskGroup() as tasks:
            writes = [(tasks.create_task(self._nominator.write(pod)), node) for pod, node in decision.nodes]
            if await _claimant_has_gone([write for write, node in writes if node]):
                self._evictor.call_off(decision.evictions, _WATCH_LAG_SECONDS)
            else:
                await self._evictor.carry_out(decision.evictions)


async def _claimant_has_gone(nominations: list[asyncio.Task[bool]]) -> bool:
    """Waits for them as long as they get on."""
    for nomination in nominations:
        done, _ = await asyncio.wait([nomination], timeout=_NOMINATION_PATIENCE_SECONDS)
        if not done:
            break
    return any(nomination.done() and not nomination.result() for nomination in nominations)


def _is_bound(pod: JsonObject) -> bool:
    return bool(pod["spec"].get("nodeName"))
