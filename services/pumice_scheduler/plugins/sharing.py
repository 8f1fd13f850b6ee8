"""What proportion and capacity have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from pumice_scheduler.engine import capabilities
from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.bids import Bid, Relief, VictimRule
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.plugin import Plugin, SortKey, Vote
from pumice_scheduler.engine.queues import Queue
from pumice_scheduler.engine.reasons import Code, Wait
from pumice_scheduler.engine.resources import Resources, Tally, add, excess
from pumice_scheduler.engine.state import State
from pumice_scheduler.plugins.ceilings import Ceilings
from pumice_scheduler.plugins.lending import Lenders, Shares, beyond_share, least

BELOW_PARENT = "what its parent has beyond other queues' guarantees"


class Sharing(Plugin, ABC):
    """Holds queues to their limits, and lets one that is within its deserved share take from those above theirs."""

    def __init__(self, state: State, arguments: Arguments) -> None:
        super().__init__(state, arguments)
        self._ancestor_levels = 0
        self._settings: tuple[int, Resources] | None = None

    @abstractmethod
    def _shares_with(self, queue: Queue, demand: Resources) -> Shares:
        """What each queue would deserve if this one asked for at least `demand`."""

    @abstractmethod
    def _share(self, queue: Queue) -> float:
        """The largest ratio of allocated to deserved."""

    def _forget(self, *names: str) -> None:
        for name in names:
            vars(self).pop(name, None)

    def _settings_changed(self) -> None:
        """A Queue has changed, or the size of the cluster."""
        self._forget("_queues", "_in_tree", "_in_cluster")

    def begin_cycle(self) -> None:
        if self._settings != (self.state.queues.revision, self.state.nodes.total):
            self._settings = self.state.queues.revision, dict(self.state.nodes.total)
            self._settings_changed()

    @cached_property
    def _queues(self) -> Sequence[Queue]:
        return sorted(self.state.queues.existing(), key=lambda queue: (queue.spec.created, queue.name))

    @cached_property
    def _in_tree(self) -> Ceilings:
        """The limits that more nodes would not raise."""
        return Ceilings(self._queues, None)

    @cached_property
    def _in_cluster(self) -> Ceilings:
        return Ceilings(self._queues, dict(self.state.nodes.total))

    def _admission_refusal(self, job: Job, relief: Relief, *, within_cluster: bool) -> Wait | None:
        if (wait := capabilities.admission_refusal(job, relief)) or relief.past_cluster_limits:
            return wait
        needs = job.spec.min_resources
        for queue in job.queue.lineage:
            if limits := self._in_tree.of(queue):
                held = capabilities.claimed(queue, relief)
                if passed := capabilities.short(needs, held, limits):
                    return capabilities.no_quota(queue, needs, held, passed, BELOW_PARENT, Code.WAITING_FOR_QUEUE)
        if within_cluster:
            queue = job.queue
            held = excess(queue.claimed, relief.quota[queue]) if queue in relief.quota else queue.claimed
            if passed := capabilities.short(needs, held, self._in_cluster.limits(queue, needs)):
                limit = "what the cluster has for it"
                return capabilities.no_quota(queue, needs, held, passed, limit, Code.UNSCHEDULABLE)
        return None

    def may_reclaim(self, job: Job, needs: Resources) -> Vote | Wait:
        if not job.has_right_of_way and (wait := capabilities.not_open(job.queue)):
            return wait
        lenders = self._lenders(job.queue, needs)
        return lenders if isinstance(lenders, Wait) else Vote.PERMIT

    def victim_rules(self, bid: Bid) -> Iterable[VictimRule]:
        if not bid.reclaims:
            return ()
        lenders = self._lenders(bid.job.queue, bid.needs)
        if isinstance(lenders, Wait):
            return (VictimRule(queue=lambda _: False, task=lambda _: False, binds=True),)
        return lenders.rule(None if bid.by_gang else bid.needs), VictimRule()

    def reclaimable_room(self, job: Job) -> Mapping[Queue, Resources]:
        # The jobs that were admitted before it, or had their gates lifted, come first in the share.
        admitted = excess(job.queue.inqueue, job.charge.inqueue)
        promised: Tally = {}
        for task, promise in job.queue.promises.items():
            if promise.outstanding and task.job is not job:
                add(promised, promise.requests)
        needs = {name: need + max(admitted.get(name, 0), promised.get(name, 0)) for name, need in least(job).items()}
        lenders = self._lenders(job.queue, needs)
        return {} if isinstance(lenders, Wait) else lenders.room()

    def victim_queue_order(self, claimant: Queue, queue: Queue) -> SortKey:
        """The nearest relatives first, then the reverse of the order in which queues are served."""
        shared = sum(1 for each in queue.lineage if each.spec.parent and each in claimant.lineage)
        return -shared, queue.spec.priority, -self._share(queue)

    def _lenders(self, claimant: Queue, needs: Resources) -> Lenders | Wait:
        demand = dict(claimant.allocated)
        add(demand, needs)
        shares = self._shares_with(claimant, demand)
        wait = beyond_share(claimant, claimant.allocated, needs, shares.get(claimant, {}))
        if wait is None:
            return Lenders(self._queues, shares, claimant, claimant, self._ancestor_levels)
        for ancestor in claimant.lineage[1 : self._ancestor_levels + 1]:
            if ancestor.spec.parent and not beyond_share(ancestor, ancestor.subtree.allocated, needs, shares[ancestor]):
                return Lenders(self._queues, shares, claimant, ancestor, self._ancestor_levels)
        return wait
