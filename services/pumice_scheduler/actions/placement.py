"""One job's turns at the nodes: first its whole minimum at once, then one pod a turn."""

from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator, Sequence

from pumice_scheduler.engine.cycle import Cycle
from pumice_scheduler.engine.jobs import READY, Job, Task, TaskState
from pumice_scheduler.engine.policy import Policy
from pumice_scheduler.engine.reasons import Change, Code, Verdict, Wait
from pumice_scheduler.engine.resources import dominant_share
from pumice_scheduler.engine.search import Aim
from pumice_scheduler.engine.shapes import Shape
from pumice_scheduler.engine.trial import Trial

_AWAITS_RELEASE = Wait("the room that it needs is still being released", ends_on=Change.CYCLE)
_TOO_FEW = Wait("its waiting pods are not enough to reach its minimum")
_OVERUSED = Wait("its queue holds all that it deserves", ends_on=Change.QUEUES | Change.NODES)


def likeness(job: Job, policy: Policy) -> Hashable | None:
    """Jobs that have not started fare alike if they need the same pods in the same order."""
    if not job.admitted or job.mending or policy.job_valid(job):
        return None
    if len(job.tasks) != job.count(TaskState.PENDING):
        return job
    pods = tuple((task.shape, task.info.role) for task in sorted(job.unplaced, key=policy.task_order))
    return job.spec.min_member, tuple(job.spec.role_minimums.items()), pods


class Refusals:
    """What one pass over a job's tasks has run into."""

    def __init__(self) -> None:
        self.first: Wait | None = None
        self.by_shape: dict[Shape, Wait] = {}
        self.by_pod: dict[str, Wait] = {}

    def of_shape(self, task: Task, wait: Wait) -> None:
        self.by_shape[task.shape] = wait
        self.first = self.first or wait

    def of_pod(self, task: Task, wait: Wait) -> None:
        self.by_pod[task.info.uid] = wait
        self.first = self.first or wait


class Placement:
    """Lasts for one run of an action."""

    def __init__(self, cycle: Cycle, job: Job, *, grows_by: Callable[[Task], bool]) -> None:
        """Any task may go towards the minimum. Beyond it, only those that `grows_by` picks are placed."""
        self._cycle, self._job, self._grows_by = cycle, job, grows_by
        pending = sorted(
            (task for task in job.unplaced if task.state is TaskState.PENDING), key=cycle.policy.task_order
        )
        # Pods without requests go last: nothing that the others need is at stake for them.
        self._waiting = deque(sorted(pending, key=lambda task: task.shape.best_effort))
        self._twins = Counter(task.shape for task in pending)
        self._refusals = Refusals()
        self._held: dict[str, Wait] = {}

    def turn(self) -> Verdict | None:
        return self._grow() if self._cycle.policy.job_ready(self._job) else self._start()

    def _grow(self) -> Verdict | None:
        with self._cycle.trial() as trial:
            while self._waiting:
                task = self._waiting.popleft()
                if self._grows_by(task) and self._try(trial, task, self._refusals, Aim.BEST_SCORE):
                    self._commit(trial)
                    return None
        return self._verdict(self._refusals, self._held, holding=bool(self._held))

    def _start(self) -> Verdict | None:
        cycle, job = self._cycle, self._job
        verdicts: list[Verdict] = []
        for tasks, aim in self._attempts():
            with cycle.trial() as trial:
                refusals = self._fill(trial, tasks, aim)
                if cycle.policy.job_ready(job):
                    self._commit(trial)
                    self._waiting = deque(task for task in self._waiting if task.state is TaskState.PENDING)
                    return None
                holding = bool(trial) and cycle.policy.job_pipelined(job)
                verdicts.append(self._verdict(refusals, _where_they_could_go(trial), holding=holding))
                if holding:
                    cycle.hold(trial)
                    return verdicts[-1]
                if not trial:
                    break  # it failed with all the room to itself, so no other order can do better
        for other in verdicts[1:]:
            verdicts[0].ends_on |= other.ends_on
        return verdicts[0]

    def _attempts(self) -> Iterator[tuple[Sequence[Task], Aim]]:
        """In order on the best nodes. Failing that, an uneven gang may still fit if its awkward pods choose first."""
        tasks = list(self._waiting)
        yield tasks, Aim.BEST_SCORE
        needed, optional = _split_by_need(self._job, tasks)
        # Among equal pods the order matters only if surplus ones can take the room of those that a role needs.
        if len(self._twins) < 2 and not (needed and optional):
            return
        search = self._cycle.search
        if any(search.room_for(shape) < count for shape, count in Counter(task.shape for task in needed).items()):
            return
        size = {shape: dominant_share(shape.requests, self._cycle.state.nodes.total) for shape in self._twins}
        optional.sort(key=lambda task: size[task.shape])
        largest_first = sorted(needed, key=lambda task: -size[task.shape])
        yield largest_first + optional, Aim.TIGHTEST
        choice = {shape: search.fitting_nodes(shape) for shape in self._twins}
        fussiest_first = sorted(largest_first, key=lambda task: choice[task.shape])
        if fussiest_first != largest_first:
            yield fussiest_first + optional, Aim.TIGHTEST

    def _fill(self, trial: Trial, tasks: Sequence[Task], aim: Aim) -> Refusals:
        """Place tasks until the job is ready, or can no longer be."""
        job, policy, refusals = self._job, self._cycle.policy, Refusals()
        may_skip = job.count(READY) + len(tasks) - job.spec.min_member
        for task in tasks:
            if not self._try(trial, task, refusals, aim):
                may_skip -= 1
                if may_skip < 0:
                    break
            elif policy.job_ready(job):
                break
        return refusals

    def _try(self, trial: Trial, task: Task, refusals: Refusals, aim: Aim) -> bool:
        if task.shape in refusals.by_shape:
            return False
        if wait := self._backing_off(task) or self._cycle.policy.pre_filter(task):
            refusals.of_pod(task, wait)
            return False
        wait = self._queue_refusal(task)
        if not wait and self._cycle.search.place(trial, task, self._twins[task.shape], aim):
            return True
        refusals.of_shape(task, wait or self._cycle.search.why_not(task.shape))
        return False

    def _backing_off(self, task: Task) -> Wait | None:
        state = self._cycle.state
        if task.setback is None or task.setback.retry_at <= state.now:
            return None
        state.timers.set(self._job, task.setback.retry_at)
        return task.setback.wait

    def _queue_refusal(self, task: Task) -> Wait | None:
        policy, search = self._cycle.policy, self._cycle.search
        if task.shape.best_effort:
            return None
        wait = policy.queue_room(task)
        if not wait and not self._job.mending and policy.queue_overused(self._job.queue):
            wait = _OVERUSED
        # On a full cluster every queue is at its share. The lack of nodes is then the more useful thing to hear.
        if wait and wait.code is Code.UNSCHEDULABLE and not search.fitting_nodes(task.shape):
            return search.why_not(task.shape)
        return wait

    def _commit(self, trial: Trial) -> None:
        self._twins.subtract(task.shape for task in trial)
        self._held |= _where_they_could_go([task for task in trial if task.state is TaskState.PIPELINED])
        self._cycle.commit(self._job, trial)

    def _verdict(self, refusals: Refusals, placed: dict[str, Wait], *, holding: bool) -> Verdict:
        return Verdict(
            refusals.first or (_AWAITS_RELEASE if holding else _TOO_FEW),
            refusals.by_shape,
            refusals.by_pod | placed,
            Change.CYCLE if holding else Change.NONE,
            personal=holding or bool(refusals.by_pod),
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


def _split_by_need(job: Job, tasks: list[Task]) -> tuple[list[Task], list[Task]]:
    """The tasks that the job cannot start without, and those among which there is a choice."""
    if job.count(READY) + len(tasks) <= job.spec.min_member:
        return tasks, []
    lacking = {role: minimum - job.count(READY, role) for role, minimum in job.spec.role_minimums.items()}
    needed: list[Task] = []
    optional: list[Task] = []
    for task in tasks:
        role = task.info.role
        lacking[role] = lacking.get(role, 0) - 1
        (needed if lacking[role] >= 0 else optional).append(task)
    return needed, optional
