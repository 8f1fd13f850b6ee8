"""Holds a placed pod back until its claims are bound. It keeps its room meanwhile, and no other bind waits for it."""

import asyncio
import time
from collections.abc import Callable, Sequence

import structlog

from pumice.api.objects import Key
from pumice.runtime.component import Component
from pumice_scheduler.engine.decisions import PodReports, VolumeChoice
from pumice_scheduler.engine.grants import Grants
from pumice_scheduler.engine.inputs import BindFailed, PodInfo, Update
from pumice_scheduler.engine.reasons import Code, Wait
from pumice_scheduler.engine.storage.inputs import VolumeInfo
from pumice_scheduler.shell import metrics
from pumice_scheduler.shell.caches import Caches
from pumice_scheduler.shell.claim_binder import ClaimBinder, ClaimNotBound

log = structlog.get_logger()

# A wait that is over sooner is not worth a write.
_QUIET_SECONDS = 2.0


class VolumeGate(Component):
    kind = "writer"

    def __init__(
        self,
        caches: Caches,
        bind: Callable[[PodInfo, str, Grants], None],
        report: Callable[[PodReports], None],
        tell_engine: Callable[[Update], None],
    ) -> None:
        super().__init__("volume-binding")
        self._nodes, self._claims = caches.nodes, ClaimBinder(caches)
        self._bind, self._report, self._tell_engine = bind, report, tell_engine
        self._queue: asyncio.Queue[tuple[PodInfo, str, Sequence[VolumeChoice], Grants]] = asyncio.Queue()

    def bind_later(self, pod: PodInfo, node: str, choices: Sequence[VolumeChoice], grants: Grants) -> None:
        self._queue.put_nowait((pod, node, choices, grants))

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as waiting:
                while True:
                    waiting.create_task(self._see_through(*await self._queue.get()))
        finally:
            self._claims.stop()

    async def _see_through(self, pod: PodInfo, node: str, choices: Sequence[VolumeChoice], grants: Grants) -> None:
        message = f"the pod will be assigned to {node} once {' and '.join(choice.outcome for choice in choices)}"
        report = PodReports([(pod, Wait(message, Code.WAITING_FOR_VOLUME))])
        reminder = asyncio.get_running_loop().call_later(_QUIET_SECONDS, self._report, report)
        started = time.time()
        try:
            volumes = await asyncio.gather(*map(self._claims.bound_volume, choices))
            for choice, volume in zip(choices, volumes, strict=True):
                self._check_reach(choice, volume, node)
        except ClaimNotBound as error:
            log.warning("volume binding failed", pod=str(pod.key), node=node, error=str(error))
            self._tell_engine(BindFailed(pod.uid, node, str(error)))
        else:
            metrics.observe_claims_bound(started, time.time())
            self._bind(pod, node, grants)
        finally:
            reminder.cancel()

    def _check_reach(self, choice: VolumeChoice, volume: VolumeInfo, node_name: str) -> None:
        """Where a new volume can be used is known only once it exists."""
        if (node := self._nodes.get(Key("", node_name))) is None:
            raise ClaimNotBound(choice, "was bound only after the node had gone")
        if volume.reach is not None and not any(term.matches(node.info.labels, node_name) for term in volume.reach):
            raise ClaimNotBound(choice, f"got the volume {volume.name}, which this node cannot reach")
