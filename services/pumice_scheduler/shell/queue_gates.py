"""Lifts the scheduling gate that hides a pod from autoscalers until its queue has room.

With the feature gate SchedulingGatesQueueAdmission the engine says when. Without it, every such gate goes at once.
"""

from contextlib import suppress

from pumice.api.keys import QUEUE_ALLOCATION_GATE, QUEUE_GATE_LIFTED
from pumice.api.objects import JsonObject, Key, format_time
from pumice.kube.client import PatchType
from pumice.kube.errors import NotFound
from pumice.kube.informer import Informer
from pumice.runtime.controller import Controller, Result
from pumice_scheduler.engine.decisions import LiftGates
from pumice_scheduler.engine.promises import GateSettings
from pumice_scheduler.shell.caches import PodView

_WITHOUT_THE_GATE: JsonObject = {"spec": {"schedulingGates": [{"name": QUEUE_ALLOCATION_GATE, "$patch": "delete"}]}}


class QueueGates(Controller):
    def __init__(self, pods: Informer[PodView], settings: GateSettings | None, workers: int) -> None:
        super().__init__("queue-gates", self._lift, workers=workers)
        self.settings, self._pods = settings, pods
        self._decided: dict[Key, tuple[str, float]] = {}
        """The UID of each pod whose gate is to go, and when that was decided."""
        self.needs(pods)
        if settings is None:
            pods.subscribe(self._pod_changed)

    def take(self, decision: LiftGates) -> None:
        for pod in decision.pods:
            self._decided[pod.key] = pod.uid, decision.at
            self.enqueue(pod.key)

    def resync(self) -> None:
        for key in self._decided:
            self.enqueue(key)
        for key, pod in self._pods.items() if self.settings is None else ():
            self._pod_changed(key, None, pod)

    def _pod_changed(self, key: Key, _old: PodView | None, new: PodView | None) -> None:
        if new and new.has_queue_gate:
            self.enqueue(key)

    async def _lift(self, key: Key) -> Result:
        entry, decided = self._pods.entry(key), self._decided.get(key)
        patch = _WITHOUT_THE_GATE if self.settings is None else None
        if entry and decided and decided[0] == entry.uid:
            patch = _WITHOUT_THE_GATE | {"metadata": {"annotations": {QUEUE_GATE_LIFTED: format_time(decided[1])}}}
        if entry and patch and entry.value.has_queue_gate:
            with suppress(NotFound):
                await self._pods.patch(entry, patch, patch_type=PatchType.STRATEGIC)
        if decided and self._decided[key] is decided:
            del self._decided[key]
        return Result.done()
