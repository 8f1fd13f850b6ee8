"""One pass, without I/O: every strategy of every profile, in turn."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from pumice_controllers.descheduler.free_nodes import Freeing, Freeings, FreeNodes
from pumice_controllers.descheduler.journal import Journal
from pumice_controllers.descheduler.load_aware import Balance, LoadAware, Usage
from pumice_controllers.descheduler.plan import Move, Plan
from pumice_controllers.descheduler.policy import Policy
from pumice_controllers.descheduler.snapshot import Snapshot


class Decision(NamedTuple):
    at: float
    moves: list[Move]
    freeings: dict[str, Freeings]
    """By profile, like the balances."""
    balances: dict[str, Balance]

    @property
    def planned_freeings(self) -> list[Freeing]:
        return [freeing for each in self.freeings.values() for freeing in each.planned]


def decide(
    snapshot: Snapshot, policy: Policy, journal: Journal, usage: Mapping[str, Usage], schedulers: Collection[str]
) -> Decision:
    """`usage` is by profile. Gangs come first, so that no load is sent to a node that one of them needs."""
    plan = Plan(snapshot, policy, journal.as_of(snapshot.now))
    freeings = {
        profile.name: FreeNodes(plan, profile.free_nodes, profile.evictor).free(schedulers)
        for profile in policy.profiles
        if profile.free_nodes
    }
    balances = {
        profile.name: LoadAware(plan, profile.load_aware, profile.evictor, usage[profile.name]).balance()
        for profile in policy.profiles
        if profile.load_aware and profile.name in usage
    }
    return Decision(snapshot.now, plan.moves, freeings, balances)


def journal_after(journal: Journal, decision: Decision, made: Sequence[Move], cooldown: float) -> Journal:
    """`made` are those of the decision's moves that were carried out."""
    later, now, moved = journal.as_of(decision.at), decision.at, {move.pod.uid for move in made}
    unfinished = {move.pod.node for move in decision.moves if move.pod.uid not in moved}
    for shift in (move.shift for move in made):
        later.shifts.append(shift._replace(cut_short=True) if shift.source in unfinished else shift)
        later.rest(shift.workload, shift.since, now, cooldown)
    for freeing in decision.planned_freeings:
        if any(move.pod.uid in moved for move in freeing.moves):
            later.rest(freeing.gang.group.uid, now, now, cooldown)
    return later
