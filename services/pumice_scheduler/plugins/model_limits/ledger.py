"""How many cards of each model the queues with a quota hold. It follows every placement, also within a trial."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.nodes import Node
from pumice_scheduler.engine.resources import Tally, add
from pumice_scheduler.engine.state import State, Tracker
from pumice_scheduler.engine.task_states import TaskState
from pumice_scheduler.plugins.model_limits.models import cards_of, model_of
from pumice_scheduler.plugins.model_limits.quotas import CARD_QUOTA, Quota, parse_quota

Quotas = tuple[tuple[str, Quota], ...]
"""Of a queue and its ancestors, by name and nearest first."""


class Shortage(NamedTuple):
    queue: str
    model: str
    used: int
    limit: int


class _Charge(NamedTuple):
    quotas: Quotas
    by_model: Tally


class Ledger:
    def __init__(self, state: State) -> None:
        self._state = state
        self.quotas: dict[str, Quotas] = {}
        """Only of the queues that have any."""
        self._used: dict[str, Tally] = {}
        self._charges: dict[Task, _Charge] = {}
        self._counted_under: dict[Job, Quotas | None] = {}
        """None for a job whose pods may be counted under different ones."""
        self._revision = self._info_stamp = -1
        self._tracker: Tracker | None = None

    def catch_up(self) -> set[str]:
        """With what changes a charge though no pod moves. Returns the queues whose quotas have changed."""
        state, changed = self._state, set[str]()
        if self._revision != state.queues.revision:
            self._revision, before, self.quotas = state.queues.revision, self.quotas, _quotas(state)
            changed = {name for name in (*before, *self.quotas) if before.get(name) != self.quotas.get(name)}
        if self.quotas and not self._tracker:
            self._tracker = state.track()
        if not self._tracker:
            return changed
        state.nodes.sync()
        touched = self._tracker.take_jobs()
        if changed or self._info_stamp != state.nodes.info_stamp:
            self._info_stamp = state.nodes.info_stamp
            queues = (state.queues.by_name[name] for name in self.quotas)
            self._recount({*self._counted_under, *(job for queue in queues for job in queue.jobs)})
        else:
            self._recount(job for job in touched if self._counted_under.get(job, ()) != self.quotas_of(job))
        return changed

    def quotas_of(self, job: Job) -> Quotas:
        return self.quotas.get(job.in_queue.name, ()) if job.in_queue else ()

    def charge(self, task: Task, node: Node) -> None:
        """A pod that is leaving no longer counts, as for a capability."""
        if not (quotas := self.quotas_of(task.job)) or task.state is TaskState.RELEASING or node.info is None:
            return
        by_model: Tally = {}
        for resource, count in cards_of(task.shape.requests, task.info.containers):
            add(by_model, {model_of(node.info, resource): count})
        if by_model:
            if self._counted_under.get(task.job) != quotas:
                self._counted_under[task.job] = None
            self._charges[task] = _Charge(quotas, by_model)
            for queue, _ in quotas:
                add(self._used.setdefault(queue, {}), by_model)

    def release(self, task: Task) -> None:
        if charge := self._charges.pop(task, None):
            for queue, _ in charge.quotas:
                add(self._used[queue], charge.by_model, -1)

    def shortages(self, queue: str, model: str, count: int) -> Iterator[Shortage]:
        """The quotas that this many more cards would pass."""
        for name, quota in self.quotas.get(queue, ()):
            used, limit = self._used.get(name, {}).get(model, 0), quota.limit(model)
            if used + count > limit:
                yield Shortage(name, model, used, limit)

    def holders(self, shortage: Shortage) -> dict[Task, int]:
        return {
            task: count
            for task, (quotas, by_model) in self._charges.items()
            if (count := by_model.get(shortage.model)) and any(name == shortage.queue for name, _ in quotas)
        }

    def _recount(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            if quotas := self.quotas_of(job):
                self._counted_under[job] = quotas
            else:
                self._counted_under.pop(job, None)
            for task in job.tasks:
                self.release(task)
                if task.node:
                    self.charge(task, task.node)


def _quotas(state: State) -> dict[str, Quotas]:
    queues = state.queues.existing()
    own = {q: parse_quota(q.spec.annotations[CARD_QUOTA]) for q in queues if CARD_QUOTA in q.spec.annotations}
    lines = ((q.name, tuple((each.name, own[each]) for each in q.lineage if each in own)) for q in queues if own)
    return {name: quotas for name, quotas in lines if quotas}
