"""The room of the members and the queues during one pass, and whether one job can be put into it. No I/O."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from pumice.api.dispatch import CLUSTER_SELECTOR, CLUSTERS
from pumice.api.objects import Key
from pumice.api.queue import QueueState
from pumice.api.resources import Amounts, format_amount
from pumice_controllers.dispatcher.demand import Ask, Pods, total_of
from pumice_controllers.dispatcher.line import GroupState
from pumice_controllers.dispatcher.views import QueueTerms, lineage
from pumice_controllers.fit.placing import Misfit, Seat, occupy, place
from pumice_controllers.fit.room import Room, how_many
from pumice_controllers.fit.views import Need
from pumice_controllers.job.views import Cause

_MEMBERS_NAMED = 6


@dataclass(frozen=True)
class Member:
    name: str
    cluster_id: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    in_place: bool = False
    closed: str = ""
    """Why it takes no job, if so."""
    room: Room = field(default_factory=Room)
    free: Counter[str] = field(default_factory=Counter)
    widest: Amounts = field(default_factory=dict)
    """The most that one node had free when the pass began."""

    def with_room(self, room: Room) -> Self:
        widest: Amounts = {}
        for node in usable_nodes(room):
            widest |= {name: amount for name, amount in room.free(node).items() if amount > widest.get(name, 0)}
        return replace(self, room=room, free=free_of(room), widest=widest)

    def seat(self, pods: Pods) -> list[Seat] | str:
        """Sums come first, so that a full cluster turns a long line away without a look at its nodes."""
        for name, amount in total_of(pods).items():
            if amount > (free := max(self.free[name], 0)):
                return f"the pods need {name} {format_amount(name, amount)}, and {format_amount(name, free)} is free"
        for need, _ in pods:
            for name, amount in need.requests.items():
                if amount > (most := self.widest.get(name, 0)):
                    asked, offered = format_amount(name, amount), format_amount(name, most)
                    return f"a pod needs {name} {asked}, and no node has more than {offered} free"
        seats = place(self.room, dict(pods))
        return str(seats) if isinstance(seats, Misfit) else seats


class Choice(NamedTuple):
    member: Member | None
    """None for a job that has one already."""
    seats: list[Seat]


def promise(room: Room, pods: Iterable[tuple[Need, int]]) -> None:
    """Take room for as many of these pods as fit."""
    wanted: Counter[Need] = Counter()
    for need, count in pods:
        wanted[need] += count
    while isinstance(seats := place(room, wanted), Misfit):
        wanted[seats.need] = seats.placed
    occupy(room, seats)


def usable_nodes(room: Room) -> list[str]:
    return [name for name, node in room.nodes.items() if node.ready and not node.cordoned]


def free_of(room: Room) -> Counter[str]:
    free: Counter[str] = Counter()
    for node in usable_nodes(room):
        free.update({name: amount for name, amount in room.free(node).items() if amount > 0})
    return free


@dataclass
class Board:
    members: dict[str, Member]
    queues: dict[str, QueueTerms]
    groups: dict[Key, GroupState] = field(default_factory=dict)
    used: dict[str, Counter[str]] = field(default_factory=dict)
    """By queue, with all the queues below it."""

    def charge(self, queue: str, amounts: Amounts) -> None:
        for terms in lineage(queue, self.queues):
            self.used[terms.name] = self.used.get(terms.name, Counter()) + Counter(amounts)

    def copy(self) -> Self:
        members = {name: replace(it, room=it.room.copy(), free=it.free.copy()) for name, it in self.members.items()}
        return type(self)(members, self.queues, dict(self.groups), dict(self.used))

    def allowed(self, ask: Ask) -> list[Member]:
        return [
            member
            for member in self.members.values()
            if (not ask.clusters or member.name in ask.clusters)
            and (ask.selector is None or ask.selector.matches(member.labels))
        ]

    def choose(self, ask: Ask, favourite: str = "") -> Choice | Cause:
        """The roomiest member that fits all of the job's pods or, failing that, its gang."""
        if cause := self._queue_objection(ask):
            return cause
        if ask.resuming:
            return Choice(None, [])
        if not (allowed := self.allowed(ask)):
            return Cause("NoMemberCluster", self._why_none_is_allowed(ask))
        objections = {member.name: why for member in allowed if (why := self._objection(ask, member))}
        candidates = [member for member in allowed if member.name not in objections]
        candidates.sort(key=lambda member: self._rank(ask, member, favourite))
        attempts: list[Pods] = [ask.pods] if ask.gang == ask.pods else [ask.pods, ask.gang]
        for pods in attempts:
            for member in candidates:
                if not isinstance(seats := member.seat(pods), str):
                    return Choice(member, seats)
                objections[member.name] = seats
        reason = "CopyRefused" if ask.refusals else "NoClusterFits" if candidates else "NoClusterAvailable"
        told = [f"{name}: {why}" for name, why in sorted(objections.items())]
        more = f". {len(told) - _MEMBERS_NAMED} more are not listed" if len(told) > _MEMBERS_NAMED else ""
        return Cause(reason, f"no member can take the job. {'. '.join(told[:_MEMBERS_NAMED])}{more}")

    def take(self, ask: Ask, choice: Choice) -> None:
        self.charge(ask.queue, ask.total)
        if (member := choice.member) is None:
            return
        seated: Counter[Need] = Counter()
        for seat in choice.seats:
            seated[seat.need] += seat.pods
        occupy(member.room, choice.seats)
        member.free.subtract(total_of(seated.items()))
        # The pods beyond the gang will take what they can get.
        promise(member.room, [(need, count - seated[need]) for need, count in ask.pods if count > seated[need]])
        if ask.group:
            group = self.groups[ask.group]
            self.groups[ask.group] = group._replace(
                started=group.started + 1, clusters=group.clusters | {member.cluster_id}
            )

    def _queue_objection(self, ask: Ask) -> Cause | None:
        if ask.fault:
            return Cause("InvalidSpec", ask.fault)
        if not (queues := lineage(ask.queue, self.queues)):
            return Cause("QueueNotFound", f"queue {ask.queue} does not exist")
        if queues[0].state != QueueState.OPEN:
            return Cause("QueueNotOpen", f"queue {ask.queue} is {queues[0].state}")
        for queue in queues:
            for name, limit in queue.capability.items():
                needed, used = ask.total.get(name, 0), self.used.get(queue.name, Counter())[name]
                if needed and used + needed > limit:
                    asked, held, most = (format_amount(name, amount) for amount in (needed, used, limit))
                    message = f"the job needs {name} {asked}, and queue {queue.name} has a capability of {most}"
                    if needed > limit:
                        return Cause("ExceedsCapability", message)
                    return Cause("WaitingForQueue", f"{message}, of which dispatched jobs hold {held}")
        return None

    def _objection(self, ask: Ask, member: Member) -> str:
        if why := member.closed or dict(ask.refusals).get(member.name):
            return why
        group = self.groups[ask.group] if ask.group else GroupState()
        if 0 < group.max_clusters <= len(group.clusters) and member.cluster_id not in group.clusters:
            return f"the job's group may use {group.max_clusters} of the clusters, and is on others"
        return ""

    def _rank(self, ask: Ask, member: Member, favourite: str) -> tuple[bool, bool, int, str]:
        group = self.groups[ask.group] if ask.group else GroupState()
        one_more_cluster = bool(group.max_clusters) and member.cluster_id not in group.clusters
        return one_more_cluster, member.name != favourite, -how_many(ask.total, member.free), member.name

    def _why_none_is_allowed(self, ask: Ask) -> str:
        if not self.members:
            return "there is no MemberCluster"
        marks = [name for name, wish in ((CLUSTERS, ask.clusters), (CLUSTER_SELECTOR, ask.selector)) if wish]
        named = f" ({', '.join(sorted(ask.clusters))})" if ask.clusters else ""
        return f"none of the {len(self.members)} MemberClusters matches the job's {' and '.join(marks)}{named}"
