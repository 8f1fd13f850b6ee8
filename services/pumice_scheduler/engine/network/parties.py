"""The pods that are to be close to each other: those of a job, and within it those of each subgroup.

Where they are is always read off the pods, so a new leader knows as much as the old one.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from pumice_scheduler.engine.group_info import Topology
from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.network.fabric import Fabric, Network
from pumice_scheduler.engine.network.latecomers import latecomers
from pumice_scheduler.engine.network.survey import Lot, Need
from pumice_scheduler.engine.nodes import Mask, Node
from pumice_scheduler.engine.policy import Policy
from pumice_scheduler.engine.reasons import Change, Code, Wait
from pumice_scheduler.engine.state import State
from pumice_scheduler.engine.subgroups import Subgroup, SubgroupKey
from pumice_scheduler.engine.task_states import READY_SOON, TaskState

_NO_TIER = -1
_MOST_NAMES = 8


@dataclass(eq=False, slots=True)
class Party:
    fabric: Fabric
    topology: Topology | None
    """None for a job of which only subgroups have one."""
    members: Collection[Task]
    subgroup: Subgroup | None = None
    waiting: list[Task] = field(default_factory=list)
    """The pods that a search is for. They may be stand-ins, and some may have been placed since."""

    @property
    def limit(self) -> int | None:
        """The highest tier that it may span, if that rules anything out."""
        if self.topology is None or not self.topology.hard:
            return None
        tier = self.topology.tier
        if tier is None:
            tier = self.fabric.tree.tiers_by_name.get(self.topology.tier_name, _NO_TIER)
        return tier if tier < self.fabric.tree.top.tier or not self.fabric.tree.domains else None

    def unplaced(self) -> list[Task]:
        return [task for task in self.waiting if task.node is None]

    def anchors(self) -> set[Node]:
        """Where its pods are, but for those that are leaving or whose node has gone."""
        staying = (task.node for task in chain(self.members, self.waiting) if task.state is not TaskState.RELEASING)
        return {node for node in staying if node and node.info}

    def former_nodes(self) -> set[str]:
        """Those of its pods that have ended or are leaving."""
        return {task.info.node for task in chain(self.members, self.waiting) if task.info.node}

    def allowed(self, anchors: Collection[Node], within: int | None = None) -> Mask:
        """The domains that its other pods may go to."""
        fabric = self.fabric
        allowed = fabric.has_nodes.copy() if within in (None, fabric.top) else fabric.has_nodes & fabric.beneath(within)
        if self.topology is None:
            allowed[: fabric.top] = False
        if (limit := self.limit) is not None:
            allowed &= fabric.tiers <= limit
            allowed[fabric.top] = False
        else:
            allowed[fabric.top] |= within in (None, fabric.top)
        if anchors:
            allowed &= fabric.shares(anchors) == 1
        return allowed


class Parties:
    """Those of one job, for one search."""

    def __init__(self, state: State, policy: Policy, job: Job, waiting: Iterable[Task]) -> None:
        self.job, self.fabric, self._policy = job, state.network.fabric(), policy
        self._gathers = _gathers(state.network, policy)
        self.whole = Party(self.fabric, self._heeded(job.spec.topology), job.tasks, waiting=list(waiting))
        self._by_key: dict[SubgroupKey, Party] = {}
        self._by_task: dict[Task, Party] = {}
        for task in self.whole.waiting if job.subgroups else ():
            subgroup = task.subgroup or (job.subgroups.subgroup_of(task) if job.subgroups else None)
            if subgroup and (topology := self._heeded(subgroup.rule.topology)):
                if not (party := self._by_key.get(subgroup.key)):
                    party = self._by_key[subgroup.key] = Party(self.fabric, topology, subgroup.tasks, subgroup)
                party.waiting.append(task)
                self._by_task[task] = party

    def __iter__(self) -> Iterator[Party]:
        return iter((self.whole, *self._by_key.values()))

    def of(self, task: Task) -> Party | None:
        """That of its subgroup, if that has a topology."""
        return self._by_task.get(task)

    def least(self) -> int:
        """How many more pods the job must place at once."""
        job = self.job
        return 1 if self._policy.job_ready(job) else max(1, job.spec.min_member - job.count(READY_SOON))

    def need(self, party: Party, least: int) -> Need:
        """Of at least this many of its pods that are not placed yet."""
        tasks, lots = party.unplaced(), Counter[Lot]()
        loose = Counter([task.shape for task in tasks])
        for part in self._by_key.values() if party is self.whole else ():
            if lot := self._lot(part):
                lots[lot] += 1
        for lot, times in lots.items():
            loose.subtract({shape: count * times for shape, count in lot.pods})
        lone = ((Lot(((shape, 1),)), count) for shape, count in loose.items() if count)
        return Need((*lots.items(), *lone), least)

    def with_latecomers(self, party: Party, need: Need) -> Need:
        """The job's need, and that of its pods that do not exist yet."""
        lots = Counter(dict(need.lots))
        rules = {rule.name: rule for rule in self.job.spec.subgroup_rules}
        for role, shape, count in latecomers(self.job, party.waiting) if party is self.whole else ():
            if (rule := rules.get(role)) and rule.topology and rule.size > 0:
                lots[Lot(((shape, rule.size),), Party(self.fabric, rule.topology, ()).limit)] += count // rule.size
                count %= rule.size
            lots[Lot(((shape, 1),))] += count
        return Need(tuple((+lots).items()), need.least)

    def keep_their_limits(self, homes: Mapping[Task, Node] | None = None) -> bool:
        """With the pods where they are now, or where they have `homes`."""
        for party in self:
            planned = {homes[task] for task in party.waiting if task in homes} if homes else set()
            nodes = party.anchors() | planned if party.limit is not None else None
            if nodes and (planned or any(task.node for task in party.waiting)) and not party.allowed(nodes).any():
                return False
        return True

    def hardest_first(self, tasks: Sequence[Task]) -> list[Task]:
        """Subgroups with little choice go before those with much. Otherwise the order stands."""
        keys: dict[Party | None, tuple[float, ...]] = {None: (True, np.inf, 0)}
        for party in self._by_key.values():
            keys[party] = not party.anchors(), np.inf if party.limit is None else party.limit, -len(party.waiting)
        return sorted(tasks, key=lambda task: keys[self._by_task.get(task)])

    def _lot(self, party: Party) -> Lot | None:
        """What it lacks of its minimum, unless there is a choice of pods for that."""
        assert party.subgroup is not None
        lacking = self._policy.subgroup_minimum(party.subgroup) - party.subgroup.counts[READY_SOON]
        shapes = Counter([task.shape for task in party.unplaced()])
        if lacking <= 0 or shapes.total() < lacking or (shapes.total() > lacking and len(shapes) > 1):
            return None
        return Lot(tuple((shape, min(count, lacking)) for shape, count in shapes.items()), party.limit)

    def _heeded(self, topology: Topology | None) -> Topology | None:
        return topology if topology and (topology.hard or self._gathers) else None


def parties_of(state: State, policy: Policy, job: Job, waiting: Iterable[Task]) -> Parties | None:
    """None if the network has no bearing on where the job goes."""
    topologies = job.spec.topologies
    if topologies and (any(each.hard for each in topologies) or _gathers(state.network, policy)):
        return Parties(state, policy, job, waiting)
    return None


def keeps_limits(state: State, policy: Policy, job: Job, homes: Mapping[Task, Node]) -> bool:
    """Whether the job's hard limits allow these pods on these nodes, which must exist."""
    parties = parties_of(state, policy, job, homes)
    return parties is None or (not limit_refusal(state.network, job) and parties.keep_their_limits(homes))


def _gathers(network: Network, policy: Policy) -> bool:
    """Whether a soft topology is honoured."""
    return network.is_known and policy.domain_search() is not None


def limit_refusal(network: Network, job: Job) -> Wait | None:
    """Why a hard limit of the job means nothing yet, so that none of its pods is placed."""
    for topology in job.spec.topologies:
        if not topology.hard:
            continue
        if not network.hyper_nodes.readable:
            message = "the scheduler cannot read HyperNodes; its /readyz says why"
            return _limit_wait(topology, message, Code.SCHEDULER_ERROR)
        if not network.is_known:
            return _limit_wait(topology, "the cluster has no HyperNodes", Code.UNSUPPORTED)
        names = network.fabric().tree.tiers_by_name
        if topology.tier is None and topology.tier_name not in names:
            known = f"the names are {', '.join(list(names)[:_MOST_NAMES])}" if names else "none has a name"
            return _limit_wait(topology, f"no HyperNode has that tierName: {known}", Code.UNSUPPORTED)
    return None


def _limit_wait(topology: Topology, cause: str, code: Code) -> Wait:
    return Wait(f"the group has a hard networkTopology up to {topology}, but {cause}", code, Change.NODES)
