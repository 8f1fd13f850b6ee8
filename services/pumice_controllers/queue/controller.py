"""Keeps each queue's state, parent and counters in step with its Commands, its parent and its PodGroups."""

import structlog

from pumice.api import keys
from pumice.api.command import QueueAction
from pumice.api.kinds import QUEUE
from pumice.api.objects import Key
from pumice.api.podgroup import PodGroupPhase
from pumice.kube.events import Subject
from pumice.kube.store import Entry
from pumice.runtime.controller import Controller, Result
from pumice_controllers import metrics
from pumice_controllers.caches import Caches
from pumice_controllers.commands import CommandInbox
from pumice_controllers.queue.states import SHUT, Outcome, next_state
from pumice_controllers.views import CommandView, GroupView, QueueView

log = structlog.get_logger()

# However many groups change, a queue's counters are written this often at most.
_BATCH_SECONDS = 1.0
_PARENT_FIRST_SECONDS = 0.1
# Volcano applies the state under this name and does not force, so it could never change one that another name owns.
_STATE_MANAGER = "queue-controller"


class QueueController(Controller):
    def __init__(self, name: str, caches: Caches, *, workers: int, commands: bool) -> None:
        super().__init__(name, self.reconcile, workers=workers)
        self._events, self._queues = caches.manager.events, caches.queues
        self._children = self._queues.index(lambda queue: [queue.parent])
        self._groups = caches.groups.index(lambda group: [(group.spec.queue, group.phase)])
        self._commands = CommandInbox(self, caches.manager, QUEUE, caches.commands if commands else None)
        self.needs(self._queues)
        self._queues.subscribe(self._queue_changed)
        self.needs(caches.groups)
        caches.groups.subscribe(self._group_changed)
        metrics.count_groups(self._queues, self._groups.count)

    def resync(self) -> None:
        super().resync()
        for key, _ in self._queues.items():
            self.enqueue(key)

    async def reconcile(self, key: Key) -> Result:
        """Makes one write, which brings the queue back for the next. A Command goes when none is left to make."""
        entry = self._queues.entry(key)
        if entry is None or entry.value.deleting:
            await self._commands.drop_if_aimless(key)
            return Result.done()
        queue = entry.value
        counts = tuple(self._groups.count((queue.name, phase)) for phase in PodGroupPhase)

        parent = self._queues.get(Key("", queue.parent)) if queue.parent != queue.name else None
        command = next(iter(self._commands.waiting(key)), None)
        if command and parent and any(c.order < command.order for c in self._commands.waiting(Key("", parent.name))):
            return Result.after(_PARENT_FIRST_SECONDS)
        outcome = next_state(queue, parent, any(counts), command.action if command else None)

        # A mark is changed while the queue is not open yet or any more. Thus a crash between the two writes is safe.
        mark_differs = outcome.closed_by_parent != queue.closed_by_parent
        if mark_differs and (outcome.state in SHUT or outcome.state == queue.state):
            mark = {keys.CLOSED_BY_PARENT: str(outcome.closed_by_parent).lower()}
            await self._queues.patch(entry, {"metadata": {"annotations": mark}})
        elif outcome.state != queue.state:
            await self._write_state(entry, outcome.state)
        elif counts != queue.counts and not command:
            status = {phase.lower(): count or None for phase, count in zip(PodGroupPhase, counts, strict=True)}
            await self._queues.patch(entry, {"status": status}, subresource="status")
        elif command:
            await self._finish(entry, command, outcome)
        elif not queue.parent and queue.name != keys.ROOT_QUEUE:
            await self._queues.patch(entry, {"spec": {"parent": keys.ROOT_QUEUE}})
        return Result.done()

    async def _write_state(self, entry: Entry[QueueView], state: str) -> None:
        await self._queues.apply(entry, {"status": {"state": state}}, _STATE_MANAGER, subresource="status")
        before, subject = entry.value.state, Subject(QUEUE, entry.key, entry.uid)
        log.info("queue changed state", state=str(state))
        if state in SHUT and before not in SHUT:
            self._events.normal(subject, QueueAction.CLOSE_QUEUE, "Close queue succeed")
        elif before in SHUT and state not in SHUT:
            self._events.normal(subject, QueueAction.OPEN_QUEUE, "Open queue succeed")

    async def _finish(self, entry: Entry[QueueView], command: CommandView, outcome: Outcome) -> None:
        await self._commands.remove(command)
        if outcome.refusal:
            reason = command.action if command.action in tuple(QueueAction) else "ActionIgnored"
            message = f"command {command.key} was not carried out: {outcome.refusal}"
            self._events.warning(Subject(QUEUE, entry.key, entry.uid), reason, message)

    def _queue_changed(self, key: Key, old: QueueView | None, new: QueueView | None) -> None:
        if old and new and new.parent and old._replace(counts=new.counts) == new:
            self.enqueue(key, after=_BATCH_SECONDS)
            return
        for affected in (key, *self._children.keys(key.name)):
            self.enqueue(affected)

    def _group_changed(self, _key: Key, old: GroupView | None, new: GroupView | None) -> None:
        if not (old and new) or (old.spec.queue, old.phase) != (new.spec.queue, new.phase):
            for group in filter(None, (old, new)):
                self.enqueue(Key("", group.spec.queue), after=_BATCH_SECONDS)
