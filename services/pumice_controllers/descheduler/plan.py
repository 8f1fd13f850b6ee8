"""The moves of one pass, and what they use up. All strategies of all profiles add to one plan."""

from collections.abc import Sequence
from typing import NamedTuple

from pumice.api.selectors import LabelSelector
from pumice_controllers.descheduler import filters
from pumice_controllers.descheduler.allowances import Allowances
from pumice_controllers.descheduler.arguments import EvictorArguments, Namespaces
from pumice_controllers.descheduler.journal import Arrival, Journal, Shift, replacements_from
from pumice_controllers.descheduler.pods import Pod
from pumice_controllers.descheduler.policy import Policy
from pumice_controllers.descheduler.queues import Queues
from pumice_controllers.descheduler.reach import Reach
from pumice_controllers.descheduler.snapshot import Snapshot
from pumice_controllers.descheduler.spared import Spared
from pumice_controllers.descheduler.views import Node
from pumice_controllers.fit.room import Room
from pumice_controllers.fit.views import BoundPod, Need

_LONGEST_RATE, _SCRAPE_SECONDS, _LONGEST_GRACE = 300, 60, 3600


class Move(NamedTuple):
    pod: Pod
    strategy: str
    cause: str
    """Words that follow "because of", and that the moves of one decision share."""
    detail: str
    shift: Shift


class Plan:
    def __init__(self, snapshot: Snapshot, policy: Policy, journal: Journal) -> None:
        self.snapshot, self.journal = snapshot, journal
        self.nodes = {name: node for name, node in sorted(snapshot.nodes.items()) if _takes_part(node, policy.nodes)}
        self.room = Room(
            (node.fit for node in self.nodes.values()),
            (BoundPod(pod.node, pod.need) for pod in snapshot.pods if pod.node),
        )
        self.queues = Queues(snapshot)
        self.reach = Reach(snapshot, self.queues)
        self.moves: list[Move] = []
        self.earlier = [each for each in journal.arrivals(snapshot) if not _is_outdated(each, snapshot)]
        unreplaced = {each.shift.workload for each in self.earlier if not each.is_bound}
        self.allowances = Allowances(snapshot, policy.limits, unreplaced)
        self.awaiting: set[str] = set()
        """The nodes whose room is counted on for a replacement."""
        self._moving: set[str] = set()
        self._incomplete = {pod.workload for pod in snapshot.on_node.get("", ())}
        leaving = {pod.workload: pod for pod in snapshot.pods if pod.deleting} if self.earlier else {}
        for shift, node, is_bound in self.earlier:
            siblings = snapshot.of_workload.get(shift.workload)
            if not is_bound and (like := siblings[0] if siblings else leaving.get(shift.workload)):
                self._count_on(node, like.need)

    def staying_on(self, node: str) -> list[Pod]:
        return [pod for pod in self.snapshot.on_node.get(node, ()) if pod.uid not in self._moving]

    def candidate(self, pod: Pod, evictor: EvictorArguments, namespaces: Namespaces) -> Need | Spared:
        """What the pod needs elsewhere, or why it must stay whatever else moves."""
        snapshot = self.snapshot
        if not pod.running or pod.uid in self._moving:
            return Spared.NOT_RUNNING
        if pod.key.namespace in namespaces.exclude:
            return Spared.NAMESPACE
        if reason := (
            filters.by_owner(pod, snapshot)
            or filters.by_default_evictor(pod, evictor, snapshot)
            or self.queues.refusal(pod)
        ):
            return reason
        if self.journal.is_resting(pod.workload, snapshot.now, pod.created):
            return Spared.MOVED_RECENTLY
        if pod.workload in self._incomplete:
            return Spared.SIBLING_WAITS
        if pod.uid in snapshot.refused:
            return Spared.REFUSED
        return self.reach.need(pod) or Spared.UNEVALUATED

    def refusal(self, pods: Sequence[Pod]) -> Spared | None:
        """Why these candidates cannot go together, after the moves so far."""
        return self.allowances.refusal(pods) if self.journal.has_room_for(len(self.moves) + len(pods)) else Spared.LIMIT

    def shift(self, pod: Pod, target: str, cpu: float, memory: float, window: float) -> Shift:
        """It lasts until the pod has gone and has dropped out of an average of rates."""
        now = self.snapshot.now
        lag = min(pod.grace_seconds, _LONGEST_GRACE) + _SCRAPE_SECONDS + window + min(window, _LONGEST_RATE)
        since = replacements_from(self.snapshot.of_workload[pod.workload], now)
        return Shift(pod.workload, since, now, pod.node, target, float(cpu), float(memory), round(now + lag))

    def add(self, moves: Sequence[Move]) -> None:
        self.allowances.spend([move.pod for move in moves])
        self.moves += moves
        for move in moves:
            self._moving.add(move.pod.uid)
            self._count_on(move.shift.target, move.pod.need)

    def note_cut_short(self, first: int) -> None:
        """Of the moves from this position on."""
        self.moves[first:] = [move._replace(shift=move.shift._replace(cut_short=True)) for move in self.moves[first:]]

    def settling(self) -> set[str]:
        """The nodes that an earlier pass has done all that it could for, and whose averages have yet to show that."""
        latest = {each.shift.source: each.shift for each in sorted(self.earlier, key=lambda each: each.shift.at)}
        return {node for node, shift in latest.items() if not shift.cut_short}

    def _count_on(self, node: str, need: Need) -> None:
        self.room.take(node, need)
        self.awaiting.add(node)


def _is_outdated(arrival: Arrival, snapshot: Snapshot) -> bool:
    """Whether the node that the pod left has been replaced by a namesake."""
    source = snapshot.nodes.get(arrival.shift.source)
    return source is not None and source.created > arrival.shift.at


def _takes_part(node: Node, selector: LabelSelector) -> bool:
    return node.fit.ready and selector.matches(node.fit.labels)
