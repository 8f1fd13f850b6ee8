"""Lifts the gate of pods that wait for their queue, so that autoscalers see only those that nodes would help."""

from collections.abc import Hashable, Iterable

from pumice_scheduler.actions.entry import queue_rule_refusal, start_refusal
from pumice_scheduler.actions.needs import split_by_need
from pumice_scheduler.actions.promising import Promises
from pumice_scheduler.engine import capabilities
from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.cycle import Action, Cycle
from pumice_scheduler.engine.decisions import LiftGates
from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.line import Line
from pumice_scheduler.engine.policy import Policy
from pumice_scheduler.engine.promises import awaits_its_queue
from pumice_scheduler.engine.reasons import Change, Code, Verdict, Wait
from pumice_scheduler.engine.resources import Tally, add, excess
from pumice_scheduler.engine.shapes import Shape
from pumice_scheduler.engine.state import State
from pumice_scheduler.engine.task_states import ACTIVE, TaskState
from pumice_scheduler.engine.trial import Trial

_NAME = "queue-gates"
_TOO_FEW = Wait("too few of the pods of its minimum exist and have no other gate")


class Gatekeeper(Action):
    """It runs after admission, whether listed or not, and only with the feature gate SchedulingGatesQueueAdmission."""

    def __init__(self, state: State, policy: Policy, arguments: Arguments) -> None:
        self._state, self._policy = state, policy
        self._parts: tuple[Promises, Line] | None = None

    def run(self, cycle: Cycle) -> None:
        if not (settings := self._state.queues.gates):
            return
        if self._parts is None:
            self._parts = Promises(self._state, settings.timeout), Line(_NAME, self._state, self._policy, _likeness)
        promises, line = self._parts

        def turn(cycle: Cycle, job: Job) -> Verdict | None:
            lifted, wait = _Lifting(cycle, job).decide()
            if lifted:
                promises.make(lifted)
                cycle.emit(LiftGates([task.info for task in lifted], cycle.state.now))
            if wait is None:
                return None
            message = f"its pods keep their scheduling gate: {wait.message}"
            return Verdict(Wait(message, wait.code, wait.ends_on), personal=bool(lifted))

        promises.review()
        line.serve(cycle, turn)


def _gated(job: Job) -> list[Task]:
    if not job.count(TaskState.GATED):
        return []
    promised = job.queue.promises
    return [t for t in job.tasks if t.state is TaskState.GATED and awaits_its_queue(t.info) and t not in promised]


def _likeness(job: Job) -> Hashable | None:
    if not (gated := _gated(job)):
        return None
    spec = job.spec
    if len(gated) < len(job.tasks) or spec.role_minimums or spec.subgroup_rules:
        return job
    pods = tuple((task.shape, task.info.hints.may_preempt) for task in gated)
    return job.key.namespace, job.priority, job.admitted, spec.min_member, tuple(spec.min_resources.items()), pods


def _hides(wait: Wait | None) -> Wait | None:
    """A wait that more nodes would end is no reason to hide a pod from autoscalers."""
    return wait if wait and wait.code is not Code.UNSCHEDULABLE else None


class _Lifting:
    """One job's turn. Its pods are charged to the queue in a trial, without nodes, to see how many the queue takes."""

    def __init__(self, cycle: Cycle, job: Job) -> None:
        self._cycle, self._policy, self._job = cycle, cycle.policy, job
        self._gated = dict.fromkeys(sorted(_gated(job), key=cycle.policy.task_order))

    def decide(self) -> tuple[list[Task], Wait | None]:
        """The pods whose gates go, and why any others keep theirs."""
        if wait := self._entry_refusal():
            return [], wait
        with self._cycle.trial() as trial:
            wait = self._charge_minimum(trial)
            minimum = list(trial)
            if not self._policy.job_ready(self._job):
                return [], _TOO_FEW
            if wait is None:
                wait = self._charge_surplus(trial)
                return [task for task in trial if task in self._gated], wait
        lifted = [task for task in minimum if task in self._gated]
        # What is left of a broken gang is idle until its replacements run.
        if lifted and (self._job.count(ACTIVE) or self._could_evict_for(minimum)):
            return lifted, None
        return [], Wait(wait.message, wait.code, wait.ends_on | Change.VICTIMS)

    def _entry_refusal(self) -> Wait | None:
        job = self._job
        if job.is_underway:
            return None
        if job.admitted:
            return _hides(start_refusal(self._cycle, job, evicting=True))
        refusals = (each.cause for source, each in job.verdicts.items() if source != _NAME and not each.aside)
        return _hides(queue_rule_refusal(self._cycle, job) or next(refusals, None))

    def _charge_minimum(self, trial: Trial) -> Wait | None:
        """All of it, whatever the queue says. Returns its first refusal."""
        job, promised, refusal = self._job, self._job.queue.promises, None
        cleared = [t for t in job.tasks if t in job.unplaced or (t.state is TaskState.GATED and t in promised)]
        needed, optional = split_by_need(job, [*cleared, *self._gated])
        for task in (*needed, *optional):
            if self._policy.job_ready(job):
                break
            refusal = refusal or self._refusal(task)
            trial.move(task, TaskState.ALLOCATED, task.node)
        return refusal

    def _charge_surplus(self, trial: Trial) -> Wait | None:
        """Pod by pod, or subgroup by subgroup."""
        units: dict[Hashable, list[Task]] = {}
        for task in self._gated:
            if task.state is TaskState.GATED:
                units.setdefault(task.subgroup or task, []).append(task)
        refusals: dict[tuple[Shape, ...], Wait] = {}
        for unit in units.values():
            if (shapes := tuple(task.shape for task in unit)) not in refusals and (wait := self._charge(trial, unit)):
                refusals[shapes] = wait
        return next(iter(refusals.values()), None)

    def _charge(self, trial: Trial, tasks: Iterable[Task]) -> Wait | None:
        mark = len(trial)
        for task in tasks:
            if wait := self._refusal(task):
                trial.undo(to=mark)
                return wait
            trial.move(task, TaskState.ALLOCATED, None)
        return None

    def _refusal(self, task: Task) -> Wait | None:
        has_room = task.node or task.shape.best_effort or task in self._job.queue.promises
        return None if has_room else _hides(self._policy.queue_room(task))

    def _could_evict_for(self, minimum: list[Task]) -> bool:
        """Whether the capabilities would take the minimum, without what the job could preempt or reclaim."""
        job = self._job
        if not job.queue.spec.is_open or not (relief := self._cycle.relief(job)).room:
            return False
        needs: Tally = {}
        for task in minimum:
            if task not in job.queue.promises:
                add(needs, task.shape.requests)
        for queue in job.queue.lineage:
            # The quota of a relief leaves out the surplus pods that preemption takes, while its room has them.
            freed = dict(relief.room)
            for holder, amounts in relief.quota.items():
                if queue not in holder.lineage:
                    add(freed, amounts, -1)
            if capabilities.short(needs, excess(capabilities.taken(queue, job), freed), queue.spec.capability):
                return False
        return True
