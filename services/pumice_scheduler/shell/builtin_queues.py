"""Creates the queues that every cluster is expected to have."""

from contextlib import suppress

from pumice.api.keys import ROOT_QUEUE
from pumice.api.kinds import QUEUE
from pumice.api.objects import Key
from pumice.kube.client import Client
from pumice.kube.errors import AlreadyExists
from pumice.kube.informer import Informer
from pumice.runtime.controller import Controller, Result
from pumice_scheduler.shell.caches import QueueView


class BuiltinQueues(Controller):
    """Acts at start, and again when the Queue CRD comes back."""

    def __init__(self, client: Client, queues: Informer[QueueView], default_queue: str) -> None:
        super().__init__("builtin-queues", self._create_if_absent)
        self._client, self._queues, self._default_queue = client, queues, default_queue
        self.needs(queues)

    def resync(self) -> None:
        for name in (ROOT_QUEUE, self._default_queue):
            self.enqueue(Key("", name))

    async def _create_if_absent(self, key: Key) -> Result:
        if key not in self._queues:
            spec = {"weight": 1, "reclaimable": key.name != ROOT_QUEUE}
            queue = {"apiVersion": QUEUE.api_version, "kind": QUEUE.kind, "metadata": {"name": key.name}, "spec": spec}
            with suppress(AlreadyExists):
                await self._client.create(QUEUE, queue)
        return Result.done()
