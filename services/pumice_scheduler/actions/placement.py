"""One job's turns at the nodes: first its whole minimum at once, then one pod or subgroup a turn."""

from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence

from pumice.api.objects import Key
from pumice_scheduler.actions.attempt import Attempt, Refusals
from pumice_scheduler.actions.entry import start_refusal
from pumice_scheduler.actions.needs import split_by_need
from pumice_scheduler.actions.sites import Sites
from pumice_scheduler.engine.bookings import standing
from pumice_scheduler.engine.cycle import Cycle
from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.nodes import Node
from pumice_scheduler.engine.policy import Policy
from pumice_scheduler.engine.reasons import Change, Code, Verdict, Wait
from pumice_scheduler.engine.resources import dominant_share
from pumice_scheduler.engine.run_times import time_limit
from pumice_scheduler.engine.search import Aim
from pumice_scheduler.engine.task_states import TaskState
from pumice_scheduler.engine.trial import Trial

_AWAITS_RELEASE = Wait("the room that it needs is still being released", ends_on=Change.CYCLE)
_TOO_FEW = Wait("its waiting pods are not enough to reach its minimum")
# How many places a gang tries for a volume that its pods share, roomiest first.
_MOST_SITES = 8


def likeness(job: Job, policy: Policy) -> Hashable | None:
    """Jobs that have not started fare alike if they need the same pods in the same order."""
    if not job.admitted or job.mending or job.claiming or policy.job_valid(job):
        return None
    if len(job.tasks) != job.count(TaskState.PENDING):
        return job
    pods = tuple((task.shape, task.seat, time_limit(task)) for task in sorted(job.unplaced, key=policy.task_order))
    return job.spec.min_member, tuple(job.spec.role_minimums.items()), job.spec.subgroup_rules, standing(job), pods


class Placement:
    """Lasts for one run of an action."""

    def __init__(self, cycle: Cycle, job: Job, *, grows_by: Callable[[Task], bool]) -> None:
        """Any task may go towards the minimum. Beyond it, only those that `grows_by` picks are placed."""
        self._cycle, self._job, self._grows_by = cycle, job, grows_by
        pending = sorted(
            (task for task in job.unplaced if task.state is TaskState.PENDING), key=cycle.policy.task_order
        )
        if job.subgroups:
            pending.sort(key=lambda task: task.subgroup.order if task.subgroup else ())
        self._sites = Sites(cycle, pending)
        # Pods without requests go last: nothing that the others need is at stake for them.
        self._waiting = deque(self._sites.in_order(sorted(pending, key=lambda task: task.shape.best_effort)))
        self._twins = Counter(task.shape for task in pending)
        self._growth = Attempt(cycle, job, self._sites.in_order(pending), self._twins, sites=self._sites)
        self._held: dict[str, Wait] = {}

    def turn(self) -> Verdict | None:
        if wait := start_refusal(self._cycle, self._job):
            return Verdict(wait)
        return self._grow() if self._cycle.policy.job_ready(self._job) else self._start()

    def rehearse(self) -> dict[Task, Node]:
        """Where the job's minimum would go if it had its turn now. Empty if it would not fit."""
        cycle, job = self._cycle, self._job
        for tasks, aim in self._orders():
            with cycle.trial() as trial:
                Attempt(cycle, job, self._sites.in_order(tasks), self._twins, aim, sites=self._sites).fill(trial)
                if cycle.policy.job_has_room(job):
                    return {task: task.node for task in trial if task.node}
        return {}

    def _grow(self) -> Verdict | None:
        with self._cycle.trial() as trial:
            while self._waiting:
                task = self._waiting[0]
                if task.state is TaskState.PENDING and self._grows_by(task) and self._growth.place(trial, task):
                    self._commit(trial)
                    return None
                self._waiting.popleft()
        return self._verdict(self._growth.refusals, self._held, holding=bool(self._held))

    def _start(self) -> Verdict | None:
        cycle, job = self._cycle, self._job
        verdicts: list[Verdict] = []
        barred: frozenset[Node] = frozenset()
        for tasks, aim, homes in self._attempts():
            with cycle.trial() as trial:
                attempt = Attempt(cycle, job, tasks, self._twins, aim, barred, homes, self._sites)
                attempt.fill(trial)
                if cycle.policy.job_ready(job):
                    self._commit(trial)
                    self._waiting = deque(task for task in self._waiting if task.state is TaskState.PENDING)
                    return None
                holding = bool(trial) and cycle.policy.job_pipelined(job)
                verdicts.append(self._verdict(attempt.refusals, _where_they_could_go(trial), holding=holding))
                if holding:
                    cycle.hold(trial)
                    return verdicts[-1]
                if not attempt.used_nodes:
                    break  # it failed with all the room to itself, so no other order can do better
                if aim is Aim.ROOMIEST:
                    barred |= attempt.used_nodes
        for other in verdicts[1:]:
            verdicts[0].ends_on |= other.ends_on
        return verdicts[0]

    def _attempts(self) -> Iterator[tuple[Sequence[Task], Aim, Mapping[Task, Node] | None]]:
        """Room that was drained for a gang may take it in one arrangement only, which no order need find."""
        for tasks, aim in self._orders():
            yield self._sites.in_order(tasks), aim, None
        booking = self._cycle.bookings.current
        if booking and booking.job is self._job and booking.homes:
            yield [task for task in booking.homes if task in self._job.unplaced], Aim.BEST_SCORE, booking.homes

    def _orders(self) -> Iterator[tuple[Sequence[Task], Aim]]:
        """In order on the best nodes. Failing that, an uneven gang may still fit if its awkward pods choose first."""
        tasks = list(self._waiting)
        if self._job.subgroups:
            needed, optional = split_by_need(self._job, tasks)
            tasks = needed + optional
        yield tasks, Aim.BEST_SCORE
        needed, optional = split_by_need(self._job, tasks)
        # Among equal pods the order matters only if surplus ones can take the room of those that a role needs.
        order_matters = len(self._twins) > 1 or (needed and optional)
        site_matters = self._shares_an_unbound_claim()
        if not (order_matters or site_matters or self._sites):
            return
        search = self._cycle.search
        if any(search.room_for(shape) < count for shape, count in Counter(task.shape for task in needed).items()):
            return
        size = {shape: dominant_share(shape.requests, self._cycle.state.nodes.total) for shape in self._twins}
        optional.sort(key=lambda task: size[task.shape])
        largest_first = sorted(needed, key=lambda task: -size[task.shape])
        if order_matters:
            yield largest_first + optional, Aim.TIGHTEST
            choice = {shape: search.fitting_nodes(shape) for shape in self._twins}
            fussiest_first = sorted(largest_first, key=lambda task: choice[task.shape])
            if fussiest_first != largest_first:
                yield fussiest_first + optional, Aim.TIGHTEST
        # The first pod decides where a shared volume is. Each of these tries stays off the nodes of those before it.
        for _ in range(_MOST_SITES if site_matters else 0):
            yield largest_first + optional, Aim.ROOMIEST
        for retry in self._sites.retries(largest_first + optional):
            yield retry, Aim.TIGHTEST

    def _shares_an_unbound_claim(self) -> bool:
        users: Counter[Key] = Counter()
        for shape, count in self._twins.items():
            if shape.volumes:
                users.update({claim.key: count for claim in shape.volumes.claims})
        shared = (self._cycle.state.storage.claims.by_key[key].info for key, count in users.items() if count > 1)
        return any(claim and not claim.bound for claim in shared)

    def _commit(self, trial: Trial) -> None:
        self._twins.subtract(task.shape for task in trial)
        self._held |= _where_they_could_go([task for task in trial if task.state is TaskState.PIPELINED])
        self._cycle.commit(self._job, trial)
        if self._job.committed:
            self._job.reserved = False  # that was for its minimum: it grows within its queue's share

    def _verdict(self, refusals: Refusals, placed: dict[str, Wait], *, holding: bool) -> Verdict:
        return Verdict(
            refusals.first or (_AWAITS_RELEASE if holding else _TOO_FEW),
            refusals.by_shape,
            refusals.by_pod | placed,
            Change.CYCLE if holding else Change.NONE,
            personal=holding or bool(refusals.by_pod),
            by_subgroup=refusals.by_subgroup,
        )


def _where_they_could_go(tasks: Trial | list[Task]) -> dict[str, Wait]:
    waits = {}
    for task in tasks:
        assert task.node is not None
        could = f"Pod {task.info.key} can possibly be assigned to {task.node.name}, once"
        if task.state is TaskState.PIPELINED:
            message = f"{could} resource is released and minAvailable is satisfied"
            waits[task.info.uid] = Wait(message, ends_on=Change.ROOM)
        else:
            waits[task.info.uid] = Wait(f"{could} minAvailable is satisfied", Code.SCHEDULABLE)
    return waits
