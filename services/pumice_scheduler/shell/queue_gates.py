"""Lifts the scheduling gate that Volcano's webhook puts on pods, and that only its scheduler would remove.

The gate hides pods that wait for their queue from autoscalers. Here the reason WaitingForQueue does that.
"""

from contextlib import suppress

from pumice.api.keys import QUEUE_ALLOCATION_GATE
from pumice.api.objects import Key
from pumice.kube.client import PatchType
from pumice.kube.errors import NotFound
from pumice.kube.informer import Informer
from pumice.runtime.controller import Controller, Result
from pumice_scheduler.shell.caches import PodView

_WITHOUT_THE_GATE = {"spec": {"schedulingGates": [{"name": QUEUE_ALLOCATION_GATE, "$patch": "delete"}]}}


class QueueGates(Controller):
    def __init__(self, pods: Informer[PodView]) -> None:
        super().__init__("queue-gates", self._lift, workers=4)
        self._pods = pods
        self.needs(pods)
        pods.subscribe(self._pod_changed)

    def resync(self) -> None:
        for key, pod in self._pods.items():
            self._pod_changed(key, None, pod)

    def _pod_changed(self, key: Key, _old: PodView | None, new: PodView | None) -> None:
        if new and new.has_queue_gate:
            self.enqueue(key)

    async def _lift(self, key: Key) -> Result:
        if (entry := self._pods.entry(key)) and entry.value.has_queue_gate:
            with suppress(NotFound):
                await self._pods.patch(entry, _WITHOUT_THE_GATE, patch_type=PatchType.STRATEGIC)
        return Result.done()
