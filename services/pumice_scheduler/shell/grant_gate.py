"""Does what a pod's grants need, around its bind."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from typing import Any, NamedTuple

import structlog

from pumice.kube.errors import KubeError, NotLeader
from pumice.runtime.component import Component
from pumice_scheduler.engine.grants import Grant, Grants
from pumice_scheduler.engine.inputs import BindFailed, PodInfo, Update
from pumice_scheduler.shell.binder import Binder

log = structlog.get_logger()

_DRAIN_SECONDS = 5.0


class BindRefused(Exception):
    """The pod is known not to be bound. It backs off, shows this text, and is placed afresh."""


class Prepared(NamedTuple):
    annotations: Mapping[str, str] = {}
    """On top of the grant's own."""
    bind: Callable[[], Awaitable[object]] | None = None
    """Binds the pod in our place."""


Preparer = Callable[[PodInfo, str, Any], AbstractAsyncContextManager[Prepared]]
"""Gets the pod, its node and the grant. The bind happens inside it, and a failure passes through it."""


class GrantGate(Component):
    """Each pod has a task of its own, so one that waits for a lock holds up no other."""

    kind = "writer"

    def __init__(self, binder: Binder, tell_engine: Callable[[Update], None]) -> None:
        super().__init__("device-binding")
        self.preparers: dict[type[Grant], Preparer] = {}
        """Each serves the subclasses too. They are entered in the order of a pod's grants."""
        self._binder, self._tell_engine = binder, tell_engine
        self._queue: asyncio.Queue[tuple[PodInfo, str, Grants]] = asyncio.Queue()

    def bind(self, pod: PodInfo, node: str, grants: Grants) -> None:
        if grants:
            self._queue.put_nowait((pod, node, grants))
        else:
            self._binder.bind(pod, node)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as binding:
            try:
                while True:
                    binding.create_task(self._see_through(*await self._queue.get()))
            finally:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_DRAIN_SECONDS):
                        await self._queue.join()

    async def _see_through(self, pod: PodInfo, node: str, grants: Grants) -> None:
        is_bound = False
        try:
            async with AsyncExitStack() as stack:
                steps = [
                    await stack.enter_async_context(preparer(pod, node, grant))
                    for grant in grants
                    for kind, preparer in tuple(self.preparers.items())
                    if isinstance(grant, kind)
                ]
                given = *(grant.annotations(time.time()) for grant in grants), *(step.annotations for step in steps)
                annotations = {name: text for each in given for name, text in each.items()}
                await self._binder.bind_now(pod, node, annotations, next((s.bind for s in steps if s.bind), None))
                is_bound = True
        except NotLeader:
            pass  # the process is ending
        except Exception as error:  # one pod's trouble must not stop the others' binds
            unexpected = None if isinstance(error, BindRefused | KubeError) else error
            what = "tidying up after a bind failed" if is_bound else "bind failed"
            log.warning(what, pod=str(pod.key), node=node, error=str(error), exc_info=unexpected)
            if not is_bound:
                self._tell_engine(BindFailed(pod.uid, node, str(error)))
        finally:
            self._queue.task_done()
