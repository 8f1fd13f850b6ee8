"""The books of the global queue: who waits for what, and who holds what. A change costs no more than its job."""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from pumice.api.dispatch import Group, Placement, is_dispatched, placement_of
from pumice.api.job import JobPhase
from pumice.api.objects import Key
from pumice.api.resources import Amounts
from pumice_controllers.dispatcher.demand import ENDED, Ask, ask_of, granted, holds_share, share_held, sizes, wishes_of
from pumice_controllers.job.views import JobView


class Ticket(NamedTuple):
    """Sorts in the order of arrival."""

    created_at: float
    key: Key


class GroupState(NamedTuple):
    minimum: int = 0
    max_clusters: int = 0
    started: int = 0
    """Jobs that are placed or have ended."""
    clusters: frozenset[str] = frozenset()
    """The IDs of those in use."""


class _Entry(NamedTuple):
    ticket: Ticket
    ask: Ask
    waits: bool
    holds: Amounts
    started: bool
    cluster_id: str
    group: Group | None


class Line:
    def __init__(self) -> None:
        self.waiting: dict[Ask, list[Ticket]] = {}
        self.used: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """By queue, what its own jobs hold."""
        self.holders: defaultdict[str, dict[Key, tuple[JobView, Placement]]] = defaultdict(dict)
        """By the ID of their cluster."""
        self._entries: dict[Key, _Entry] = {}
        self._groups: dict[Key, dict[Key, _Entry]] = {}

    def ask_of(self, key: Key) -> Ask | None:
        """Of a job that waits."""
        entry = self._entries.get(key)
        return entry.ask if entry and entry.waits else None

    def group(self, key: Key) -> GroupState:
        entries = self._groups.get(key, {}).values()
        # A job that has started keeps the limits that it had then, and they may have been lowered since.
        limits = [entry.group for entry in entries if entry.group and not entry.started]
        return GroupState(
            minimum=max((group.minimum for group in limits), default=0),
            max_clusters=max((group.max_clusters for group in limits), default=0),
            started=sum(entry.started for entry in entries),
            clusters=frozenset(entry.cluster_id for entry in entries if entry.cluster_id),
        )

    def update(self, key: Key, job: JobView | None, refusals: Mapping[str, str], *, resuming: bool = False) -> bool:
        """Returns whether the change could let a job pass that could not before."""
        old, new = self._entries.pop(key, None), None
        if old and old.holds:
            del self.holders[old.cluster_id][key]
        if job and is_dispatched(job.metadata):
            placement = placement_of(job.metadata)
            new = self._entries[key] = _entry(job, placement, refusals, resuming)
            if new.holds:
                self.holders[new.cluster_id][key] = job, placement
        if old != new:
            if old:
                self._strike(old)
            if new:
                self._enter(new)
        # The pods that a holder still needs go by its status, so any change to one counts.
        return bool(old and old.holds) or (old != new and any(entry and entry.group for entry in (old, new)))

    def _enter(self, entry: _Entry) -> None:
        key = entry.ticket.key
        if entry.waits:
            insort(self.waiting.setdefault(entry.ask, []), entry.ticket)
        if entry.holds:
            self.used[entry.ask.queue].update(entry.holds)
        if entry.group:
            self._groups.setdefault(Key(key.namespace, entry.group.name), {})[key] = entry

    def _strike(self, entry: _Entry) -> None:
        key = entry.ticket.key
        if entry.waits:
            tickets = self.waiting[entry.ask]
            del tickets[bisect_left(tickets, entry.ticket)]
            if not tickets:
                del self.waiting[entry.ask]
        if entry.holds:
            self.used[entry.ask.queue].subtract(entry.holds)
            if not any(self.used[entry.ask.queue].values()):
                del self.used[entry.ask.queue]
        if entry.group:
            group = Key(key.namespace, entry.group.name)
            del self._groups[group][key]
            if not self._groups[group]:
                del self._groups[group]


def _entry(job: JobView, placement: Placement, refusals: Mapping[str, str], resuming: bool) -> _Entry:
    placed, ended, deleting = bool(placement.member), job.phase in ENDED, bool(job.metadata.deletion_timestamp)
    if holds := holds_share(job, placement):
        waits = sizes(job) != granted(job, placement)
    elif placed:
        waits = resuming and job.phase == JobPhase.ABORTED
    else:
        # Not one that is being cancelled, or that still shows its run on a member that was lost.
        waits = job.phase == JobPhase.PENDING and not (placement.attempt and job.status.task_status_count)
    return _Entry(
        ticket=Ticket(job.created_at, job.key),
        ask=ask_of(job, placement, refusals),
        waits=waits and not deleting,
        holds=share_held(job, placement) if holds else {},
        started=placed or ended,
        cluster_id=placement.cluster_id,
        group=None if deleting else wishes_of(job).group,
    )
