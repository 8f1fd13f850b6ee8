"""Keeps the fairshare plugin's record in an annotation of the root Queue, which exists in every cluster."""

import structlog

from pumice.api.keys import FAIR_SHARE_USAGE, ROOT_QUEUE
from pumice.api.kinds import QUEUE
from pumice.api.objects import Key
from pumice.kube.client import Client
from pumice.kube.errors import KubeError
from pumice.kube.events import EventRecorder, Subject
from pumice.kube.informer import Informer
from pumice.runtime.component import Fault
from pumice.runtime.controller import Controller, Result
from pumice_scheduler.engine.usage import UsageRecord
from pumice_scheduler.shell.caches import QueueView
from pumice_scheduler.shell.usage_format import NewerRecord, UnreadableRecord, decode, encode

log = structlog.get_logger()

_ROOT = Key("", ROOT_QUEUE)
_PLACE = f"the annotation {FAIR_SHARE_USAGE} of queue {ROOT_QUEUE}"


class UsageStore(Controller):
    """A leader reads the record once, and from then on knows better. Only the latest record is written."""

    def __init__(self, client: Client, events: EventRecorder, queues: Informer[QueueView]) -> None:
        super().__init__("fair-share-usage", self._write, core=False)
        self._client, self._events, self._queues = client, events, queues
        self._unwritten: UsageRecord | None = None
        self._write_error: KubeError | None = None
        self._read_error: UnreadableRecord | None = None
        """What was wrong with the stored text, for as long as that stays."""
        self.needs(queues)
        queues.subscribe(self._queue_changed)

    def stored(self) -> UsageRecord:
        """An empty one if there is none that can be read."""
        entry = self._queues.entry(_ROOT)
        if entry is None or entry.value.usage is None:
            return UsageRecord()
        try:
            return decode(entry.value.usage)
        except UnreadableRecord as error:
            self._read_error = error
            log.warning("stored usage ignored", place=_PLACE, error=str(error))
            self._events.warning(Subject(QUEUE, _ROOT, entry.uid), "UsageIgnored", f"{_PLACE} is ignored: {error}")
            return UsageRecord()

    def take(self, record: UsageRecord) -> None:
        self._unwritten = record
        self.enqueue(_ROOT)

    def faults(self) -> list[Fault]:
        faults = []
        if self._read_error:
            hint = "remove it, or go back to that release; until then usage is not stored"
            if not isinstance(self._read_error, NewerRecord):
                hint = "remove it, or let the fairshare plugin's next record replace it"
            faults.append(Fault(f"{_PLACE} is ignored: {self._read_error}", hint))
        if self._write_error:
            hint = f"queue {ROOT_QUEUE} must exist, and we must be allowed to patch it; a restart would lose usage"
            faults.append(Fault(f"cannot write {_PLACE}: {self._write_error}", hint))
        return faults

    def _queue_changed(self, key: Key, old: QueueView | None, new: QueueView | None) -> None:
        if key == _ROOT and (old is None or new is None or old.usage != new.usage):
            self._read_error = None
            self.enqueue(_ROOT)

    async def _write(self, key: Key) -> Result:
        record = self._unwritten
        # A later release's record is kept for its return.
        if record is None or isinstance(self._read_error, NewerRecord):
            return Result.done()
        try:
            await self._client.patch(QUEUE, key, {"metadata": {"annotations": {FAIR_SHARE_USAGE: encode(record)}}})
        except KubeError as error:
            self._write_error = error
            raise
        self._write_error = None
        if self._unwritten is record:
            self._unwritten = None
        return Result.done()
