"""How many devices of each class the pods of each queue hold."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from pumice.api.objects import Key
from pumice.api.quantity import NANOS_PER_UNIT
from pumice_scheduler.engine.facts.dra import ResourceClaimInfo
from pumice_scheduler.engine.facts.dra_claims import ClaimSpec
from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.queue_info import device_key
from pumice_scheduler.engine.queues import Queue
from pumice_scheduler.engine.resources import Resources, Tally, add
from pumice_scheduler.engine.state import State
from pumice_scheduler.engine.task_states import ACTIVE, TaskState
from pumice_scheduler.plugins.dra.pod_claims import claim_keys, claims_to_place, find_claim

_COUNTED = ACTIVE | {TaskState.ALLOCATED, TaskState.PIPELINED}

Costs = dict[Key, Resources]
"""By claim."""


@lru_cache(maxsize=256)
def cost_of(spec: ClaimSpec) -> Resources:
    """As in Volcano, only `exactly` with a count is counted. Capacities are rounded up to whole units."""
    cost: Tally = {}
    for ask in spec.asks:
        if ask.count and "/" not in ask.name:
            add(cost, {device_key(ask.device_class): ask.count})
            for name, amount in ask.capacity:
                add(cost, {device_key(ask.device_class, name): -(-amount * ask.count // NANOS_PER_UNIT)})
    return cost


def costs_of(claims: Iterable[ResourceClaimInfo]) -> Costs:
    return {claim.key: cost_of(claim.spec) for claim in claims}


def total_of(costs: Costs) -> Tally:
    total: Tally = {}
    for cost in costs.values():
        add(total, cost)
    return total


class _Charge(NamedTuple):
    lineage: tuple[Queue, ...]
    costs: Costs


class Usage:
    """A claim counts once in each queue and ancestor, however many pods share it. It follows trials too."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._totals: dict[Queue, Tally] = {}
        self._sharers: dict[tuple[Queue, Key], tuple[int, Resources]] = {}
        self._charges: dict[Job, dict[Task, _Charge]] = {}
        self._unresolved: dict[Task, None] = {}

    def of(self, queue: Queue) -> Resources:
        return self._totals.get(queue, {})

    def beyond(self, queue: Queue, costs: Costs) -> Tally:
        """What these claims would add to a queue."""
        return total_of({key: cost for key, cost in costs.items() if (queue, key) not in self._sharers})

    def charged(self, job: Job) -> dict[Task, Costs]:
        return {task: charge.costs for task, charge in self._charges.get(job, {}).items()}

    def costs(self, task: Task) -> Costs:
        """Of the claims that exist so far."""
        catalog = self._state.catalog
        if task not in task.job.tasks and isinstance(claims := claims_to_place(catalog, task.info), list):
            return costs_of(claims)
        return costs_of(filter(None, (find_claim(catalog, key) for key in claim_keys(task.info))))

    def book(self, task: Task, times: int) -> None:
        job = task.job
        if times < 0:
            self._unresolved.pop(task, None)
            if charge := self._charges.get(job, {}).pop(task, None):
                self._count(charge, -1)
                if not self._charges[job]:
                    del self._charges[job]
        elif task.state in _COUNTED:
            charge = self._charges.setdefault(job, {})[task] = _Charge(_lineage(job), self.costs(task))
            self._count(charge, 1)
            expected = {each.claim or each.name for each in task.info.claims if each.claim is not None}
            if len(charge.costs) < len(expected):
                self._unresolved[task] = None

    def catch_up(self) -> None:
        """A job's queue, that queue's place in the tree and a pod's claims can all come after the pod."""
        stale = [task for task in self._unresolved if self.costs(task) != self._charges[task.job][task].costs]
        for job, charges in self._charges.items():
            if next(iter(charges.values())).lineage != _lineage(job):
                stale += charges
        for task in stale:
            self.book(task, -1)
            self.book(task, 1)
            self._state.queues.unreported = True

    def _count(self, charge: _Charge, times: int) -> None:
        for queue in charge.lineage:
            totals = self._totals.setdefault(queue, {})
            for key, cost in charge.costs.items():
                sharers, counted = self._sharers.pop((queue, key), (0, cost))
                if sharers + times:
                    self._sharers[queue, key] = sharers + times, counted
                if not (sharers and sharers + times):
                    add(totals, counted, times)
            if not totals:
                del self._totals[queue]


def _lineage(job: Job) -> tuple[Queue, ...]:
    return job.in_queue.lineage if job.in_queue else ()
