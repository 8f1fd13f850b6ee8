"""Who evicted whom, pieced together from the scheduler's Events and its notes on PodGroups.

An Event names the pods but expires. A note lasts as long as its group, but tells only of the latest eviction.
"""

import re
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count

from pumice.api.eviction import LAST_EVICTION, EvictionNote
from pumice.api.keys import DEFAULT_QUEUE
from pumice.api.kinds import POD_GROUP
from pumice.api.objects import JsonObject, Key, parse_time
from pumice.kube.store import Index, Store
from pumice_dashboard.cache.events import EventRow
from pumice_dashboard.cache.listing import Listing, Traits
from pumice_insight.jobs import owning_job

KEPT = 5000
# The note is written just before the pods go, and the Event just after.
_SAME_EVICTION_SECONDS = 30
_CAUSE = re.compile(r"(?P<why>.*?)(?: for PodGroup (?P<namespace>[-a-z0-9]+)/(?P<name>[-.a-z0-9]+))?", re.DOTALL)
_LOSS = re.compile(r"(?P<cause>.*): evicted (?P<count>\d{1,9}) pods? \((?P<names>[^()]*)\)")


@dataclass(frozen=True, slots=True)
class Party:
    """The job and the queue are remembered, since the record outlives the group. They are empty if it was not seen."""

    group: Key
    job: Key | None = None
    queue: str = ""


@dataclass(frozen=True, slots=True)
class Eviction:
    time: float
    why: str
    victim: Party
    beneficiary: Party | None
    pods: int = 0
    """0 if only the note is known."""
    pod_names: str = ""


class EvictionLog:
    def __init__(self, groups: Store[JsonObject], events: Store[EventRow]) -> None:
        self.rows = Listing(_traits)
        self._groups = groups
        self._kept: dict[Key, Eviction] = {}
        self._alike: Index[tuple[object, ...], Eviction] = Index(lambda eviction: [_likeness(eviction)])
        self._by_namespace: dict[str, deque[Key]] = {}
        self._serials = count()
        groups.subscribe(self._group_changed)
        events.subscribe(self._event_changed)
        groups.on_list(self._listed)
        events.on_list(self._listed)

    def _group_changed(self, key: Key, old: JsonObject | None, new: JsonObject | None) -> None:
        if (note := _note(new)) and note != _note(old):
            with suppress(ValueError):  # anyone who may edit the group can write the annotation
                eviction = self._read(key, note.cause, parse_time(note.at))
                if not self._twins(eviction):
                    self._put(self._new_name(), eviction)

    def _event_changed(self, _key: Key, old: EventRow | None, new: EventRow | None) -> None:
        if not new or (new.kind, new.reason, new.namespace) != (POD_GROUP.kind, "Evict", new.subject.namespace):
            return
        if (loss := _LOSS.fullmatch(new.message)) and not (old and old.repeats == new.repeats):
            eviction = self._read(new.subject, loss["cause"], new.time)
            noted = (name for name in self._twins(eviction) if not self._kept[name].pods)
            name = next(noted, None) or self._new_name()
            self._put(name, replace(self._kept.get(name, eviction), pods=int(loss["count"]), pod_names=loss["names"]))

    def _listed(self, _began: float) -> None:
        """Events may have been listed before the groups that they name."""
        for name, each in list(self._kept.items()):
            winner = each.beneficiary and self._known(each.beneficiary)
            self._put(name, replace(each, victim=self._known(each.victim), beneficiary=winner))
        self.rows.sort()

    def _read(self, victim: Key, cause: str, time: float) -> Eviction:
        parts = _CAUSE.fullmatch(cause)
        assert parts
        winner = self._known(Party(Key(parts["namespace"], parts["name"]))) if parts["name"] else None
        return Eviction(time, parts["why"], self._known(Party(victim)), winner)

    def _known(self, party: Party) -> Party:
        if party.queue or not (group := self._groups.get(party.group)):
            return party
        return Party(party.group, owning_job(group), (group.get("spec") or {}).get("queue") or DEFAULT_QUEUE)

    def _twins(self, eviction: Eviction) -> list[Key]:
        alike = self._alike.keys(_likeness(eviction))
        return [name for name in alike if abs(self._kept[name].time - eviction.time) <= _SAME_EVICTION_SECONDS]

    def _new_name(self) -> Key:
        return Key("", str(next(self._serials)))

    def _put(self, name: Key, eviction: Eviction) -> None:
        self._alike.update(name, self._kept.get(name), eviction)
        if name not in self._kept:
            self._by_namespace.setdefault(eviction.victim.group.namespace, deque()).append(name)
        self._kept[name] = eviction
        self.rows.put(name, eviction)
        if len(self._kept) > KEPT:
            self._forget_one()

    def _forget_one(self) -> None:
        """From the namespace that has the most, so that no team can push the others' out."""
        namespace, names = max(self._by_namespace.items(), key=lambda each: len(each[1]))
        oldest = names.popleft()
        if not names:
            del self._by_namespace[namespace]
        self._alike.update(oldest, self._kept.pop(oldest), None)
        self.rows.put(oldest, None)


def _note(group: JsonObject | None) -> EvictionNote | None:
    return EvictionNote.of((group["metadata"].get("annotations") or {}).get(LAST_EVICTION, "")) if group else None


def _likeness(eviction: Eviction) -> tuple[object, ...]:
    return eviction.victim.group, eviction.why, eviction.beneficiary and eviction.beneficiary.group


def _traits(eviction: Eviction) -> Traits:
    facets: dict[str, str] = {}
    for side, party in (("victim", eviction.victim), ("beneficiary", eviction.beneficiary)):
        if party:
            facets |= {f"{side} namespace": party.group.namespace, f"{side} queue": party.queue}
    return Traits(eviction.time, facets)
