"""Gives each VolcanoJob its Job, once its queue exists."""

from pumice.api.job import JobPhase
from pumice.api.keys import DEFAULT_QUEUE
from pumice.api.kinds import JOB, QUEUE, VOLCANO_JOB
from pumice.api.objects import JsonObject, Key
from pumice.api.volcanojob import VolcanoJob
from pumice_controllers.job.phases import FINISHED
from pumice_controllers.owners.source import read_source
from pumice_controllers.volcanojob.copying import job_manifest
from pumice_simulator.cluster.objects import status_of
from pumice_simulator.cluster.store import NotCreated, Store


class VolcanoJobController:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.without_queue: dict[Key, str] = {}
        """The queue that each of those waits for."""
        store.watch(VOLCANO_JOB, self._changed)
        store.watch(QUEUE, self._queue_changed)

    def _changed(self, key: Key, *_: JsonObject | None) -> None:
        self._store.soon(self._reconcile, VOLCANO_JOB, key)

    def _queue_changed(self, key: Key, *_: JsonObject | None) -> None:
        for waiting in (waiting for waiting, queue in self.without_queue.items() if queue == key.name):
            self._changed(waiting)

    def _reconcile(self, key: Key) -> None:
        self.without_queue.pop(key, None)
        raw = self._store.get(VOLCANO_JOB, key)
        if raw is None or self._store.get(JOB, key):
            return
        if (status_of(raw).get("state") or {}).get("phase", JobPhase.PENDING) in FINISHED:
            return
        queue = raw["spec"].get("queue") or DEFAULT_QUEUE
        if not self._store.get(QUEUE, Key("", queue)):
            self.without_queue[key] = queue
            return
        try:
            self._store.create(JOB, job_manifest(read_source(VOLCANO_JOB, VolcanoJob, raw)))
        except NotCreated as refusal:
            self._store.notes.about(VOLCANO_JOB, key, f"its Job was refused: {refusal}")
