"""Decide what is to become of a job: its phase, its ledger, and the pods to delete and to create."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pumice.api.job import JobAction, JobEvent, JobPhase
from pumice_controllers.job.census import Counts, Pods, count_pods, take_census
from pumice_controllers.job.dependencies import waiting_tasks, what_it_awaits
from pumice_controllers.job.ledger import NO_SLOT, Ledger, Slot
from pumice_controllers.job.phases import ACTIVE, TARGETED_ACTIONS, WORKING, Teardown, on_action, on_counts
from pumice_controllers.job.policies import Order, apply_policies, failure_of
from pumice_controllers.job.views import Cause, JobPod, JobView, PodPhase
from pumice_controllers.job.wall_time import limit_of, unreadable_limits, with_clock
from pumice_controllers.views import CommandView

# How long the scheduler may take to place new pods and to say so.
_PLACING_SECONDS, _PLACING_SECONDS_PER_POD = 5.0, 0.005


class Notice(NamedTuple):
    """A Kubernetes Event, to be recorded once the status is stored."""

    reason: str
    message: str
    warning: bool = False


@dataclass(slots=True)
class Plan:
    """The status has to be stored before any pod is touched: then a crash at any point repeats nothing."""

    phase: JobPhase
    version: int
    retry_count: int
    cause: Cause
    ledger: Ledger
    counts: Counts = field(default_factory=Counts)
    victims: list[JobPod] = field(default_factory=list)
    missing: list[Slot] = field(default_factory=list)
    """Pods to create once the PodGroup is admitted."""
    held: list[str] = field(default_factory=list)
    """Tasks that lack pods because the tasks that they depend on are not ready."""
    blocked: Slot | None = None
    """A place whose next pod waits for the one before to go."""
    incomplete: bool = False
    """No pod has started, and too few exist for the gang to."""
    notices: list[Notice] = field(default_factory=list)
    wake_at: float | None = None

    def wake_by(self, instant: float | None) -> None:
        if instant is not None:
            self.wake_at = min(instant, self.wake_at or instant)


def decide(
    job: JobView,
    pods: Pods,
    now: float,
    *,
    commands: Sequence[CommandView] = (),
    group_unknown: bool = False,
    run_time_ceiling: str | None = None,
    give_way: bool = False,
) -> Plan:
    """`commands` are all that exist for the job, oldest first. `run_time_ceiling` is its queue's annotation.

    With `give_way`, a job whose gang is incomplete gives up its pods, so that another can have their quota.
    """
    ledger, news = take_census(job, pods)
    taken = ledger.commands & {command.uid for command in commands}
    status = job.status
    plan = Plan(job.phase, status.version, status.retry_count, job.cause, replace(ledger, commands=taken))
    _judge_group(plan, job, pods, now, unknown=group_unknown)

    if phase_was_imposed(job):
        _accept_imposed_phase(plan, pods)
    elif command := next((command for command in commands if command.uid not in taken), None):
        _obey(plan, job, pods, command)

    if plan.phase in ACTIVE and plan.version == status.version and not job.fault:
        ruling = apply_policies(job, plan.ledger, news, _staying(plan, pods), now)
        plan.ledger = replace(plan.ledger, timers=ruling.timers)
        plan.wake_by(ruling.wake_at)
        plan.notices += (Notice("ExecuteAction", announcement) for announcement in sorted(ruling.announcements))
        _carry_out(plan, job, pods, ruling.orders)

    _tally(plan, job, pods)
    if give_way and plan.incomplete:
        _restart_slots(plan, pods, {*_staying(plan, pods), *pods.creating})
        _tally(plan, job, pods)
        plan.missing = []
    if status.state.phase and (plan.phase, plan.version) == (job.phase, status.version):
        _advance(plan, job, pods)
    _keep_time(plan, job, pods, now, run_time_ceiling)
    return plan


def phase_was_imposed(job: JobView) -> bool:
    """Whether someone else wrote the phase, as TorchX does to cancel. The controller always adds a condition."""
    phase, conditions = job.status.state.phase, job.status.conditions
    return bool(phase) and (not conditions or conditions[-1].status != phase)


def _judge_group(plan: Plan, job: JobView, pods: Pods, now: float, *, unknown: bool) -> None:
    """A PodGroup is Unknown whenever its gang is short, also for the moment in which the controller replaces a pod.

    That is an event only once all pods have existed for a while, and some still wait.
    """
    if not unknown or job.phase not in ACTIVE:
        plan.ledger = replace(plan.ledger, group_unknown=False)
    elif not plan.ledger.group_unknown:
        _tally(plan, job, pods)
        busy = plan.missing or pods.creating or plan.counts.terminating
        if job.phase in WORKING and plan.counts.of(PodPhase.PENDING) and not busy:
            newest = max(pod.created_at for pod in pods.present.values())
            due = newest + _PLACING_SECONDS + job.replicas * _PLACING_SECONDS_PER_POD
            plan.ledger = replace(plan.ledger, group_unknown=now >= due)
            plan.wake_by(due if now < due else None)


def _accept_imposed_phase(plan: Plan, pods: Pods) -> None:
    plan.cause = Cause("PhaseSetByClient", f"another client set the phase to {plan.phase}")
    if plan.phase not in ACTIVE:
        _tear_down(plan, pods, Teardown.SOFT)


def _obey(plan: Plan, job: JobView, pods: Pods, command: CommandView) -> None:
    plan.ledger = replace(plan.ledger, commands=plan.ledger.commands | {command.uid})
    issued = JobEvent.COMMAND_ISSUED.value
    plan.notices.append(Notice(issued, f"Start to execute command {command.action}, from {command.key.name}"))
    cause = Cause(issued, f"command {command.key.name} asked for {command.action}")
    if command.action not in TARGETED_ACTIONS and not on_action(plan.phase, command.action, 0, job.spec.max_retry):
        plan.notices.append(Notice("ActionIgnored", f"{cause.message}, which does nothing to a {plan.phase} job", True))
    _carry_out(plan, job, pods, [Order(command.action, NO_SLOT, cause)])


def _carry_out(plan: Plan, job: JobView, pods: Pods, orders: Sequence[Order]) -> None:
    """Targeted restarts add up. The first action on the whole job makes the later ones void."""
    targets: set[tuple[str, range]] = set()
    for order in orders:
        step = on_action(plan.phase, order.action, plan.retry_count, job.spec.max_retry)
        if step is None:
            continue
        if order.action in TARGETED_ACTIONS:
            if not (replicas := _targeted_replicas(job, order)):
                plan.notices.append(Notice("ActionIgnored", f"{order.cause.message}, which has no target", True))
                continue
            targets.add((order.slot.task, replicas))
        if (plan.phase, step.teardown) != (JobPhase.RESTARTING, Teardown.TARGETED):
            plan.cause = order.cause
            plan.notices.append(
                Notice("ExecuteAction", f"Start to execute action {order.action} because {order.cause.message}")
            )
        plan.phase, plan.retry_count = step.phase, step.retry_count
        if step.teardown != Teardown.TARGETED:
            _tear_down(plan, pods, step.teardown)
            return
    if targets:
        _restart_slots(plan, pods, {Slot(task, replica) for task, replicas in targets for replica in replicas})


def _targeted_replicas(job: JobView, order: Order) -> range:
    task, replica = job.tasks.get(order.slot.task), order.slot.replica
    if task is None:
        return range(0)
    if order.action == JobAction.RESTART_POD:
        return range(replica, replica + 1)
    if order.action == JobAction.RESTART_TASK:
        return range(task.replicas)
    size = task.partition_policy.partition_size if task.partition_policy else 0
    first = replica - replica % size if size else 0
    return range(first, min(first + size, task.replicas))


def _restart_slots(plan: Plan, pods: Pods, slots: set[Slot]) -> None:
    ledger = plan.ledger
    plan.ledger = replace(
        ledger,
        created=ledger.created - slots,
        succeeded=ledger.succeeded - slots,
        failed=ledger.failed - slots,
        deleting=ledger.deleting | (slots & {*pods.present, *pods.creating}),
        timers={
            slot: timer
            for slot, timer in ledger.timers.items()
            if slot not in slots or timer.action not in TARGETED_ACTIONS
        },
    )


def _tear_down(plan: Plan, pods: Pods, teardown: Teardown) -> None:
    """A new version dooms every unfinished pod. A hard teardown has to name the finished ones too."""
    plan.version += 1
    plan.ledger = replace(plan.ledger, created=plan.ledger.finished, timers={})
    if teardown == Teardown.HARD:
        _restart_slots(plan, pods, {*plan.ledger.created, *pods.present, *pods.creating})


def _staying(plan: Plan, pods: Pods) -> dict[Slot, JobPod]:
    """The unfinished pods that the job keeps."""
    if plan.phase not in ACTIVE:
        return {}
    closed = plan.ledger.deleting | plan.ledger.finished
    return {
        slot: pod
        for slot, pod in pods.present.items()
        if not pod.deleting and pod.version >= plan.version and slot not in closed
    }


def _tally(plan: Plan, job: JobView, pods: Pods) -> None:
    ledger, staying = plan.ledger, _staying(plan, pods)
    finished = ledger.finished
    plan.counts = count_pods(ledger, staying, pods)
    plan.victims = [
        pod
        for slot, pod in pods.present.items()
        if not pod.deleting and slot not in staying and not (slot in finished and pod.finished)
    ]
    plan.missing, plan.held, plan.blocked = [], [], None
    plan.incomplete = plan.phase == JobPhase.PENDING and not finished and _cannot_start(job, staying)
    if plan.phase in WORKING and not job.fault:
        filled = {*pods.present, *pods.creating, *finished}
        empty = [slot for slot in job.slots() if slot not in filled]
        waiting = waiting_tasks(job, ledger, staying) if empty else set()
        plan.missing = [slot for slot in empty if slot.task not in waiting]
        plan.blocked = min(filter(job.has, pods.present.keys() - staying.keys() - finished), default=None)
        plan.held = sorted(waiting & {slot.task for slot in empty})


def _cannot_start(job: JobView, staying: dict[Slot, JobPod]) -> bool:
    if any(pod.phase != PodPhase.PENDING for pod in staying.values()):
        return False
    gang, minimums, present = job.spec.min_available, job.task_minimums, Counter(slot.task for slot in staying)
    roles_bind = gang >= sum(minimums.values())
    return len(staying) < gang or (roles_bind and any(present[task] < least for task, least in minimums.items()))


def _advance(plan: Plan, job: JobView, pods: Pods) -> None:
    """Take the step, if any, that the pods lead to when no action has changed the phase."""
    outcome = on_counts(
        job, plan.counts, requests_pending=bool(plan.victims or pods.creating), timers_running=bool(plan.ledger.timers)
    )
    if outcome is None and _is_stranded(plan, job, pods):
        outcome = JobPhase.FAILED, Cause("DependencyFailed", f"{what_it_awaits(job, plan.held[0])} in vain")
    if outcome is None:
        return
    plan.phase, plan.cause = outcome
    if job.phase == JobPhase.RUNNING and plan.phase not in ACTIVE:
        if plan.phase == JobPhase.FAILED and plan.ledger.failed:
            plan.cause = plan.cause._replace(message=f"{plan.cause.message}; {_first_failure(job, plan.ledger, pods)}")
        _tear_down(plan, pods, Teardown.SOFT)
    _tally(plan, job, pods)


def _is_stranded(plan: Plan, job: JobView, pods: Pods) -> bool:
    """Whether all that is left of the job waits for pods that have failed."""
    unfinished = plan.missing or pods.creating or plan.counts.terminating or _staying(plan, pods)
    return (
        job.phase == JobPhase.RUNNING
        and bool(plan.held and plan.ledger.failed)
        and not (unfinished or plan.ledger.timers)
    )


def _keep_time(plan: Plan, job: JobView, pods: Pods, now: float, ceiling: str | None) -> None:
    """The wall-time limit comes last, so a job that has just ended by itself keeps that end."""
    ledger = with_clock(job, plan.ledger, now, running=bool(plan.counts.of(PodPhase.RUNNING)))
    limit = limit_of(job, ceiling) if plan.phase in ACTIVE else None
    if limit and plan.phase == job.phase and limit.is_reached(ledger, now):
        _carry_out(plan, job, pods, [limit.order()])
        plan.ledger = with_clock(job, plan.ledger, now, running=False)
        _tally(plan, job, pods)
        return
    plan.ledger = ledger
    plan.wake_by(limit.ends_at(ledger) if limit else None)
    if plan.phase == JobPhase.RUNNING != job.phase:
        plan.notices += (Notice("InvalidMaxRunTime", fault, warning=True) for fault in unreadable_limits(job, ceiling))


def _first_failure(job: JobView, ledger: Ledger, pods: Pods) -> str:
    known = [pod for pod in (*pods.present.values(), *pods.departed.values()) if pod.phase == PodPhase.FAILED]
    pod = min(known, key=lambda pod: (pod.ended_at is None, pod.ended_at, pod.slot), default=None)
    if pod is None:
        return failure_of(job, min(ledger.failed))
    return failure_of(job, pod.slot, pod.exit_code, pod.failure)
