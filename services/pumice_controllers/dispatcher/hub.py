"""The hub's caches and books, and the writes to its jobs. Every write is conditional on the job as it was read."""

import re
import time
from collections.abc import Callable
from contextlib import suppress

import structlog

from pumice.api import kinds
from pumice.api.dispatch import FINALIZER, PLACEMENT, Placement, is_dispatched, placement_of
from pumice.api.job import JobPhase, JobStatus
from pumice.api.objects import JsonObject, Key
from pumice.kube.client import Client
from pumice.kube.errors import NotFound
from pumice.kube.events import Subject
from pumice.kube.store import Entry
from pumice_controllers.caches import Caches
from pumice_controllers.dispatcher import metrics
from pumice_controllers.dispatcher.line import Line
from pumice_controllers.dispatcher.refusals import Refusals
from pumice_controllers.dispatcher.views import QueueTerms, priority, queue_terms
from pumice_controllers.job.elsewhere import awaits_room, status_without_pods
from pumice_controllers.job.views import Cause, JobView
from pumice_controllers.patches import merge_patch

log = structlog.get_logger()


async def fetch(client: Client, kind: kinds.Kind, key: Key) -> JsonObject | None:
    """None only if the server says that this object is absent. One that is starting says NotFound of whole kinds."""
    try:
        return await client.get(kind, key)
    except NotFound as error:
        if f'"{key.name}" not found' in error.message or f'"{key.namespace}" not found' in error.message:
            return None
        raise


async def identify(client: Client) -> str:
    return str((await client.get(kinds.NAMESPACE, Key("", "kube-system")))["metadata"]["uid"])


def is_news(stored: Cause, cause: Cause) -> bool:
    """Whether the kind of reason has changed, and not only its numbers."""

    def words(message: str) -> set[object]:
        if cause.reason == "NoClusterFits":  # how a full member is short changes with every pod that comes or goes
            return set(re.findall(r"\. (\S+): (not ready|unschedulable|)", message))
        return {word for word in re.findall(r"[\w/-]+", message) if not word[0].isdigit()}

    return stored.reason != cause.reason or words(stored.message) != words(cause.message)


class Hub:
    def __init__(self, caches: Caches, install_namespace: str) -> None:
        self.manager, self.client = caches.manager, caches.manager.client
        self.install_namespace = install_namespace
        self.id = ""
        """Known before any member is connected."""
        self.jobs, self.commands = caches.jobs, caches.commands
        self.queues = self.manager.informer(kinds.QUEUE, queue_terms)
        self.priorities = self.manager.informer(kinds.PRIORITY_CLASS, priority)
        self.line = Line()
        self.refusals = Refusals(self._book)
        self.on_booking: list[Callable[[bool], None]] = []
        """Told of each change to the line, and whether it could let a job pass that could not before."""
        self._commands_of = self.commands.index(lambda it: [it.target] if it.target_kind == kinds.JOB else [])
        self.jobs.subscribe(self._job_changed)
        self.commands.subscribe(lambda _, old, new: self._book(it.target) if (it := new or old) else None)

    def queue_terms(self) -> dict[str, QueueTerms]:
        return {terms.name: terms for terms in self.queues.values()}

    def record(self, job: JobView, reason: str, message: str, *, warning: bool = False) -> None:
        events = self.manager.events
        (events.warning if warning else events.normal)(Subject(kinds.JOB, job.key, job.uid), reason, message)

    async def store_placement(self, entry: Entry[JobView], placement: Placement) -> None:
        """A job has the finalizer exactly while its member is another cluster."""
        finalizers = [name for name in entry.value.finalizers if name != FINALIZER]
        finalizers += [FINALIZER] if placement.member and not placement.in_place else []
        metadata = {"annotations": {PLACEMENT: placement.encode()}, "finalizers": finalizers}
        await self.jobs.patch(entry, {"metadata": metadata})

    async def withdraw(self, entry: Entry[JobView], reason: str, message: str) -> None:
        """The job waits again. Whatever copy it has is now stray, and is deleted when it is seen."""
        placement = placement_of(entry.value.metadata)
        await self.store_placement(entry, Placement(job_uid=entry.uid, attempt=placement.attempt))
        metrics.WITHDRAWALS.labels(placement.member, reason).inc()
        log.info("placement withdrawn", member=placement.member, reason=reason)
        self.record(entry.value, reason, f"taken back from cluster {placement.member}: {message}", warning=True)

    async def let_go(self, entry: Entry[JobView]) -> None:
        if FINALIZER in (finalizers := entry.value.finalizers):
            with suppress(NotFound):
                await self.jobs.patch(entry, {"metadata": {"finalizers": [it for it in finalizers if it != FINALIZER]}})

    async def store_status(self, entry: Entry[JobView], status: JobStatus) -> None:
        if status != entry.value.status:
            old, new = (each.model_dump(mode="json", exclude_defaults=True) for each in (entry.value.status, status))
            with suppress(NotFound):
                await self.jobs.patch(entry, {"status": merge_patch(old, new)}, subresource="status")

    async def explain(self, entry: Entry[JobView], cause: Cause) -> bool:
        """Change the reason alone, if it is news."""
        job = entry.value
        if not is_news(job.cause, cause):
            return False
        status = (
            job.status if job.status.state.phase else status_without_pods(job, JobPhase.PENDING, cause, time.time())
        )
        state = status.state.model_copy(update=cause._asdict())
        await self.store_status(entry, status.model_copy(update={"state": state}))
        return True

    def _job_changed(self, key: Key, old: JobView | None, new: JobView | None) -> None:
        if new is None:
            self.refusals.forget(key)
        if any(job and is_dispatched(job.metadata) for job in (old, new)):
            self._book(key)

    def _book(self, key: Key) -> None:
        job = self.jobs.get(key)
        resuming = job is not None and any(awaits_room(job, command) for command in self._commands_of[key])
        loosened = self.line.update(key, job, self.refusals.of(key), resuming=resuming)
        for handler in self.on_booking:
            handler(loosened)
