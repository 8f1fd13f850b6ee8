"""The queue controller: a queue is shut with its parent."""

from pumice.api import keys
from pumice.api.kinds import QUEUE
from pumice.api.objects import JsonObject, Key
from pumice_controllers.queue.states import next_state
from pumice_controllers.views import queue_view
from pumice_simulator.cluster.store import Store


class QueueController:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._children: dict[str, dict[Key, None]] = {}
        store.watch(QUEUE, self._changed)

    def _changed(self, key: Key, *_: JsonObject | None) -> None:
        for affected in (key, *self._children.get(key.name, ())):
            self._store.soon(self._reconcile, QUEUE, affected)

    def _reconcile(self, key: Key) -> None:
        if not (raw := self._store.get(QUEUE, key)):
            return
        queue = queue_view(raw)
        self._children.setdefault(queue.parent, {})[key] = None
        parent = self._store.get(QUEUE, Key("", queue.parent)) if queue.parent != queue.name else None
        # Groups decide only between Closing and Closed, which admit alike.
        outcome = next_state(queue, queue_view(parent) if parent else None, has_groups=True)
        if (outcome.state, outcome.closed_by_parent) != (queue.state, queue.closed_by_parent):
            mark = {keys.CLOSED_BY_PARENT: "true" if outcome.closed_by_parent else None}
            self._store.patch(QUEUE, key, {"metadata": {"annotations": mark}, "status": {"state": str(outcome.state)}})
