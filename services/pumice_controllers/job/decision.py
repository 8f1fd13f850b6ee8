"""Makes the plan for a job, without I/O."""

from collections.abc import Sequence
from dataclasses import replace

from pumice.api.eviction import EvictionNote
from pumice.api.job import JobEvent, JobPhase
from pumice_controllers.job.actions import carry_out, restart_slots, tear_down
from pumice_controllers.job.adoption import adopted_ledger
from pumice_controllers.job.census import News, Pods, take_census
from pumice_controllers.job.dependencies import what_it_awaits
from pumice_controllers.job.ledger import NO_SLOT, Ledger
from pumice_controllers.job.phases import ACTIVE, TARGETED_ACTIONS, WORKING, Teardown, on_action, on_counts
from pumice_controllers.job.plan import Notice, Plan
from pumice_controllers.job.policies import Order, apply_policies, failure_of
from pumice_controllers.job.preemption import PREEMPTED, note_preemptions, what_was_preempted
from pumice_controllers.job.tally import staying_pods, tally
from pumice_controllers.job.views import Cause, JobView, PodPhase
from pumice_controllers.job.wall_time import limit_of, unreadable_limits, with_clock
from pumice_controllers.views import CommandView

# How long the scheduler may take to place new pods and to say so.
_PLACING_SECONDS, _PLACING_SECONDS_PER_POD = 5.0, 0.005


def decide(
    job: JobView,
    pods: Pods,
    now: float,
    *,
    commands: Sequence[CommandView] = (),
    commands_readable: bool = True,
    group_unknown: bool = False,
    eviction_note: EvictionNote | None = None,
    run_time_ceiling: str | None = None,
    give_way: bool = False,
) -> Plan:
    """`commands` are all that exist for the job, oldest first. `run_time_ceiling` is its queue's annotation.

    With `give_way`, a job whose gang is incomplete gives up its pods, so that another can have their quota.
    """
    ledger, news = take_census(job, adopted_ledger(job, pods) if job.needs_adoption else job.ledger, pods)
    # A Command that was carried out is remembered until it is known to be gone.
    taken = ledger.commands & {command.uid for command in commands} if commands_readable else ledger.commands
    status = job.status
    plan = Plan(job.phase, status.version, status.retry_count, job.cause, replace(ledger, commands=taken))
    _judge_preemptions(plan, job, news, pods, eviction_note)
    _judge_group(plan, job, pods, now, unknown=group_unknown)

    if job.phase_was_imposed:
        _accept_imposed_phase(plan, pods)
    elif command := next((command for command in commands if command.uid not in taken), None):
        _obey(plan, job, pods, command)

    if plan.phase in ACTIVE and plan.version == status.version and not job.fault:
        ruling = apply_policies(job, plan.ledger, news, staying_pods(plan, pods), now)
        plan.ledger = replace(plan.ledger, timers=ruling.timers)
        plan.wake_by(ruling.wake_at)
        plan.notices += (Notice("ExecuteAction", announcement) for announcement in sorted(ruling.announcements))
        carry_out(plan, job, pods, ruling.orders)

    tally(plan, job, pods)
    if give_way and plan.incomplete:
        restart_slots(plan, pods, {*staying_pods(plan, pods), *pods.creating})
        tally(plan, job, pods)
        plan.missing = []
    if status.state.phase and (plan.phase, plan.version) == (job.phase, status.version):
        _advance(plan, job, pods)
    _keep_time(plan, job, pods, now, run_time_ceiling)
    return plan


def _judge_preemptions(plan: Plan, job: JobView, news: News, pods: Pods, note: EvictionNote | None) -> None:
    """All pods that go for one cause share one Event."""
    if job.phase in ACTIVE:
        known, plan.ledger = plan.ledger, note_preemptions(job, plan.ledger, news, pods, note)
        if plan.ledger.preempted and plan.ledger.preempted_by != known.preempted_by:
            plan.notices.append(Notice(PREEMPTED, what_was_preempted(plan.ledger), warning=True))


def _judge_group(plan: Plan, job: JobView, pods: Pods, now: float, *, unknown: bool) -> None:
    """A PodGroup is Unknown whenever its gang is short, also for the moment in which the controller replaces a pod.

    That is an event only once all pods have existed for a while, and some still wait.
    """
    if not unknown or job.phase not in ACTIVE:
        plan.ledger = replace(plan.ledger, group_unknown=False)
    elif not plan.ledger.group_unknown:
        tally(plan, job, pods)
        busy = plan.missing or pods.creating or plan.counts.terminating
        if job.phase in WORKING and plan.counts.of(PodPhase.PENDING) and not busy:
            newest = max(pod.created_at for pod in pods.present.values())
            due = newest + _PLACING_SECONDS + job.replicas * _PLACING_SECONDS_PER_POD
            plan.ledger = replace(plan.ledger, group_unknown=now >= due)
            plan.wake_by(due if now < due else None)


def _accept_imposed_phase(plan: Plan, pods: Pods) -> None:
    plan.cause = Cause("PhaseSetByClient", f"another client set the phase to {plan.phase}")
    if plan.phase not in ACTIVE:
        tear_down(plan, pods, Teardown.SOFT)


def _obey(plan: Plan, job: JobView, pods: Pods, command: CommandView) -> None:
    plan.ledger = replace(plan.ledger, commands=plan.ledger.commands | {command.uid})
    issued = JobEvent.COMMAND_ISSUED.value
    plan.notices.append(Notice(issued, f"Start to execute command {command.action}, from {command.key.name}"))
    cause = Cause(issued, f"command {command.key.name} asked for {command.action}")
    if command.action not in TARGETED_ACTIONS and not on_action(plan.phase, command.action, 0, job.spec.max_retry):
        plan.notices.append(Notice("ActionIgnored", f"{cause.message}, which does nothing to a {plan.phase} job", True))
    carry_out(plan, job, pods, [Order(command.action, NO_SLOT, cause)])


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
        tear_down(plan, pods, Teardown.SOFT)
    tally(plan, job, pods)


def _is_stranded(plan: Plan, job: JobView, pods: Pods) -> bool:
    """Whether all that is left of the job waits for pods that have failed."""
    unfinished = plan.missing or pods.creating or plan.counts.terminating or staying_pods(plan, pods)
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
        carry_out(plan, job, pods, [limit.order()])
        plan.ledger = with_clock(job, plan.ledger, now, running=False)
        tally(plan, job, pods)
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
