"""The rows of `pumice_insight.jobs`, kept current one change at a time."""

from collections import defaultdict

from pumice.api.kinds import JOB, POD_GROUP, VOLCANO_JOB
from pumice.api.objects import JsonObject, Key
from pumice.kube.store import Store
from pumice_dashboard.cache.listing import Listing, Traits
from pumice_insight.jobs import JobRow, job_row, owning_job
from pumice_scheduler.engine.resources import Tally, add

WAITING = "waiting"


class JobBoard:
    def __init__(self, jobs: Store[JsonObject], aliases: Store[JsonObject], groups: Store[JsonObject]) -> None:
        self.jobs = Listing(_traits)
        """By kind and key: vcjobs, and the PodGroups of other workloads."""
        self.groups = Listing(_traits)
        """By key: every PodGroup."""
        self.wanted: defaultdict[tuple[str, str], Tally] = defaultdict(dict)
        """What the waiting jobs ask for, by kind and namespace."""
        self._jobs, self._aliases = jobs, aliases
        self._owned = groups.index(lambda group: filter(None, [owning_job(group)]))
        jobs.subscribe(lambda key, _old, _new: self._refresh_job(key))
        aliases.subscribe(lambda key, _old, _new: self._refresh_job(key))
        groups.subscribe(self._group_changed)
        for store in (jobs, aliases, groups):
            store.on_list(lambda _: self.jobs.sort())
        groups.on_list(lambda _: self.groups.sort())

    def _group_changed(self, key: Key, old: JsonObject | None, new: JsonObject | None) -> None:
        row = job_row(None, new) if new else None
        self.groups.put(key, row)
        self._put(POD_GROUP.kind, key, row if new and not self._has_job(new) else None)
        for owner in {owning_job(group) for group in (old, new) if group}:
            if owner:
                self._refresh_job(owner)

    def _has_job(self, group: JsonObject) -> bool:
        owner = owning_job(group)
        return owner is not None and owner in self._jobs

    def _refresh_job(self, key: Key) -> None:
        job, alias, groups = self._jobs.get(key), self._aliases.get(key), self._owned[key]
        own = next((group for group in groups if job and _is_owned(group, job)), None)
        self._put(JOB.kind, key, job_row(job, own) if job else None)
        self._put(VOLCANO_JOB.kind, key, job_row(alias, None) if alias and not job else None)
        for group_key in map(Key.of, groups):
            self._put(POD_GROUP.kind, group_key, None if job else self.groups.get(group_key))

    def _put(self, kind: str, key: Key, new: JobRow | None) -> None:
        old = self.jobs.get((kind, key))
        if old == new:
            return
        self.jobs.put((kind, key), new)
        for row, times in ((old, -1), (new, 1)):
            if row and row.waiting:
                add(self.wanted[kind, key.namespace], row.requests, times)
        if not self.wanted[kind, key.namespace]:
            del self.wanted[kind, key.namespace]


def _is_owned(group: JsonObject, job: JsonObject) -> bool:
    """A namesake's group may linger."""
    return any(owner.get("uid") == job["metadata"]["uid"] for owner in group["metadata"]["ownerReferences"])


def _traits(row: JobRow) -> Traits:
    facets = {"kind": row.kind, "namespace": row.key.namespace, "queue": row.queue, "phase": row.phase}
    return Traits(row.created, facets | ({"state": WAITING} if row.waiting else {}), str(row.key))
