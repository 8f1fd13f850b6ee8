"""The base of the controllers that make Jobs. It sees to it that a crash or a stale cache runs nothing twice.

A Job's name is fixed beforehand, so making it twice fails while it exists. It then exists until its owner's status has
recorded it: see `awaits_record`. And no Job is made from an owner that is older than the stored one.
"""

import time
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import Generic

import structlog

from pumice.api.kinds import JOB
from pumice.api.meta import Model, controller_of
from pumice.api.objects import JsonObject, Key, format_time
from pumice.kube.errors import AlreadyExists, ApiError, Conflict, NotFound
from pumice.kube.events import Subject
from pumice.kube.informer import Informer
from pumice.kube.listwatch import CacheState
from pumice.kube.store import Entry
from pumice.runtime.controller import Controller, Result
from pumice_controllers.caches import Caches
from pumice_controllers.job.views import Cause, JobView
from pumice_controllers.owners.source import R, Source
from pumice_controllers.patches import merge_patch

log = structlog.get_logger()

# How long a change that only counts pods may wait for more.
_BATCH_SECONDS = 0.25
# The event of the job that is awaited normally comes first.
_CATCH_UP_SECONDS = 1.0

Jobs = dict[str, JobView]
"""An owner's jobs by name. One that has gone since the last pass is still there, as being deleted."""


class JobRefused(ApiError):
    """A Job was not made or changed. Put `cause` in the owner's status, then raise this to be tried again."""

    def __init__(self, reason: str, message: str, code: int = 409) -> None:
        super().__init__(code, reason, message)
        self.cause = Cause(reason, message)


class OwnerController(Controller, Generic[R]):
    def __init__(self, name: str, caches: Caches, owners: Informer[Source[R]], *, workers: int) -> None:
        super().__init__(name, self.reconcile, workers=workers, core=False)
        self._client, self._events = caches.manager.client, caches.manager.events
        self._owners, self._jobs = owners, caches.jobs
        self._owned = self._jobs.index(self._owner_keys)
        self._just_made: dict[Key, set[str]] = {}
        self._departed: dict[Key, list[JobView]] = {}
        self._announced: dict[Key, Cause] = {}
        self.watch(owners)
        owners.subscribe(self._owner_changed)
        self.needs(self._jobs)
        self._jobs.subscribe(self._job_changed)

    @abstractmethod
    async def sync(self, entry: Entry[Source[R]], jobs: Jobs) -> Result:
        """Make the jobs that are due, and store the status."""

    @abstractmethod
    def unfinished_jobs(self, owner: R) -> Iterable[str]:
        """The jobs that the stored status knows of, but not as finished."""

    @abstractmethod
    def has_recorded(self, owner: R, job: JobView) -> bool:
        """Whether the stored status has all that it needs from this finished job."""

    def awaits_record(self, job: JobView) -> bool:
        """Whether a finished job must outlive its TTL a little, because its owner does not know yet how it ended."""
        for key in self._owner_keys(job):
            if self._owners.feed.state in (CacheState.SYNCING, CacheState.UNREACHABLE):
                return True
            owner = self._owners.get(key)
            if owner and owner.owns(job) and not owner.deleting and self._owners.available:
                return not self.has_recorded(owner.resource, job)
        return False

    async def reconcile(self, key: Key) -> Result:
        entry = self._owners.entry(key)
        if entry is None or entry.value.deleting:
            return Result.done()
        owner, departed = entry.value, list(self._departed.get(key, ()))
        jobs = {job.key.name: job for job in (*departed, *self._owned[key]) if owner.owns(job)}
        expected = {*self.unfinished_jobs(owner.resource), *self._just_made.get(key, ())}
        for name in expected - jobs.keys():
            if await self._is_stored(owner, name):
                return Result.after(_CATCH_UP_SECONDS)
        self._just_made.pop(key, None)
        try:
            result = await self.sync(entry, jobs)
        except JobRefused:
            self._forget_departed(key, len(departed))
            raise
        self._forget_departed(key, len(departed))
        return result

    async def confirm_current(self, entry: Entry[Source[R]]) -> None:
        """Call before making jobs. Raises Conflict if the cached owner is out of date."""
        stored = await self._client.get(self._owners.kind, entry.key)
        if stored["metadata"]["resourceVersion"] != entry.version:
            raise Conflict(409, "Conflict", "the cache is behind")

    async def create_job(self, owner: Source[R], manifest: JsonObject) -> JobView:
        """Raises JobRefused, or Conflict if the job is there already and the cache has yet to show it."""
        key = Key.of(manifest)
        if holder := self._jobs.get(key):
            raise _name_taken(key.name, ours=owner.owns(holder))
        # Noted first, since a create whose answer is lost may still have happened.
        self._just_made.setdefault(owner.key, set()).add(key.name)
        try:
            created = await self._client.create(JOB, manifest)
        except AlreadyExists:
            if await self._is_stored(owner, key.name):
                raise Conflict(409, "Conflict", "the cache is behind") from None
            raise _name_taken(key.name, ours=False) from None
        except ApiError as error:
            if error.code < 500:
                self._just_made.get(owner.key, set()).discard(key.name)
            reason = "NamespaceTerminating" if error.has_cause("NamespaceTerminating") else "FailedCreate"
            raise JobRefused(reason, f"job {key.name} was refused: {error}", error.code) from error
        log.info("job created", job=key.name)
        return JobView.of(created)

    async def delete_job(self, job: JobView) -> bool:
        """Returns whether it was still there."""
        try:
            await self._client.delete(JOB, job.key, uid=job.uid, propagation="Background")
        except (NotFound, Conflict):
            return False
        return True

    async def store_status(self, entry: Entry[Source[R]], stored: Model, wanted: Model) -> None:
        if wanted != stored:
            old, new = (either.model_dump(mode="json", exclude_defaults=True) for either in (stored, wanted))
            await self._owners.patch(entry, {"status": merge_patch(old, new)}, subresource="status")

    def record(self, owner: Source[R], cause: Cause, *, warning: bool = False) -> None:
        record = self._events.warning if warning else self._events.normal
        record(Subject(owner.kind, owner.key, owner.uid), cause.reason, cause.message)

    def announce(self, owner: Source[R], cause: Cause, *, warning: bool) -> None:
        """Record an event when the cause changes. Volcano's own CRDs keep no reason, so there it is all that shows."""
        if cause != self._announced.get(owner.key, Cause()):
            self._announced[owner.key] = cause
            if cause.reason:
                self.record(owner, cause, warning=warning)

    def _forget_departed(self, key: Key, recorded: int) -> None:
        if later := self._departed.pop(key, [])[recorded:]:
            self._departed[key] = later

    async def _is_stored(self, owner: Source[R], name: str) -> bool:
        try:
            stored = await self._client.get(JOB, Key(owner.key.namespace, name))
        except NotFound:
            return False
        references = stored["metadata"].get("ownerReferences", ())
        return any(reference["uid"] == owner.uid and reference.get("controller") for reference in references)

    def _owner_keys(self, job: JobView) -> tuple[Key, ...]:
        kind = self._owners.kind
        owner = controller_of(job.metadata) if job.metadata.owner_references else None
        if owner is None or (owner.api_version, owner.kind) != (kind.api_version, kind.kind):
            return ()
        return (Key(job.metadata.namespace, owner.name),)

    def _job_changed(self, _key: Key, old: JobView | None, new: JobView | None) -> None:
        for job in filter(None, (old, new)):
            for key in self._owner_keys(job):
                # A job can finish and be deleted between two passes. A standby makes no passes.
                if new is None and self._running and key in self._owners:
                    metadata = job.metadata.model_copy(update={"deletion_timestamp": format_time(time.time())})
                    self._departed.setdefault(key, []).append(replace(job, metadata=metadata))
                only_counts = old and new and old.status.state.phase == new.status.state.phase
                self.enqueue(key, after=_BATCH_SECONDS if only_counts else 0)

    def _owner_changed(self, key: Key, _old: Source[R] | None, new: Source[R] | None) -> None:
        if new is None:
            for memory in (self._just_made, self._departed, self._announced):
                memory.pop(key, None)


def _name_taken(name: str, *, ours: bool) -> JobRefused:
    if ours:
        return JobRefused("JobBeingDeleted", f"waiting for the earlier job {name} to go")
    return JobRefused("ForeignJob", f"job {name} already exists, and is not this object's; delete it to go on")
