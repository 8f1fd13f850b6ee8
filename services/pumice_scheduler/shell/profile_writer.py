"""Keeps the leader's profile in an annotation of the root Queue."""

from pumice.api.keys import ROOT_QUEUE
from pumice.api.kinds import QUEUE
from pumice.api.objects import Key
from pumice.kube.client import Client
from pumice.kube.informer import Informer
from pumice.runtime.component import Fault
from pumice.runtime.controller import Controller, Result
from pumice_scheduler.shell.caches import QueueView
from pumice_scheduler.shell.configuration_file import ConfigurationFile
from pumice_scheduler.shell.profile import MAX_BYTES, Profile, annotation_name, encode

_ROOT = Key("", ROOT_QUEUE)


class ProfileWriter(Controller):
    """Writes each profile once, and again only if it is removed: two schedulers of one name must not take turns."""

    def __init__(
        self, client: Client, queues: Informer[QueueView], flags: Profile, configuration: ConfigurationFile
    ) -> None:
        super().__init__("profile", self._write, core=False)
        self._client, self._queues, self._flags, self._configuration = client, queues, flags, configuration
        self._annotation = annotation_name(flags.scope)
        self._written: str | None = None
        self._too_large = False
        self.needs(queues)
        queues.subscribe(self._queue_changed)
        configuration.listeners.append(self.resync)

    def resync(self) -> None:
        self.enqueue(_ROOT)

    def faults(self) -> list[Fault]:
        message = f"the configuration is too large to be shown on queue {ROOT_QUEUE} ({MAX_BYTES} bytes at most)"
        return [Fault(message, "shorten it; until then `pumice explain` goes by statuses")] if self._too_large else []

    def _queue_changed(self, key: Key, old: QueueView | None, new: QueueView | None) -> None:
        if key == _ROOT and new is not None and (old is None or old.profiles != new.profiles):
            self.enqueue(_ROOT)

    async def _write(self, key: Key) -> Result:
        if (root := self._queues.get(key)) is None:
            return Result.done()
        text = encode(self._flags, self._configuration.current)
        self._too_large = len(text.encode()) > MAX_BYTES
        shown, wanted = dict(root.profiles).get(self._annotation), None if self._too_large else text
        if shown != wanted and (shown is None or text != self._written):
            await self._client.patch(QUEUE, key, {"metadata": {"annotations": {self._annotation: wanted}}})
        self._written = text
        return Result.done()
