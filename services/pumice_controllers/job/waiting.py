"""What a Pending or Running job says that it waits for."""

import re
from collections.abc import Iterator

from pumice.api.job import JobPhase
from pumice.api.objects import format_time
from pumice_controllers.job.dependencies import what_it_awaits
from pumice_controllers.job.phases import WORKING
from pumice_controllers.job.plan import Notice, Plan
from pumice_controllers.job.preemption import PREEMPTED, what_was_preempted
from pumice_controllers.job.views import Cause, JobView, PodPhase
from pumice_controllers.views import GroupView

_STARTING = Cause("Starting", "waiting for the queue to admit the job and for its pods to be created")
_PODS_PENDING = Cause("WaitingForPods", "waiting for the pods to be placed and to start")
_DEPENDENCY, _TIMEOUT, _DELETION = "WaitingForDependency", "WaitingForTimeout", "WaitingForDeletion"
_ORDINARY = ("", _STARTING.reason, _PODS_PENDING.reason, _DEPENDENCY, _TIMEOUT, _DELETION, PREEMPTED)


def waiting_cause(job: JobView, plan: Plan, group: GroupView | None, obstacle: Cause | None) -> Cause:
    """`obstacle` is what keeps the controller itself from going on; it matters more than what the scheduler says."""
    cause = obstacle or _deadlock(job, plan) or _scheduler_says(plan, group) or _progress(job, plan)
    # The same refusal for another pod of the job is no news.
    return job.cause if obstacle and _kind(cause) == _kind(job.cause) else cause


def warnings_for(job: JobView, plan: Plan, cause: Cause, group: GroupView | None) -> Iterator[Notice]:
    """The Events for a status that has just replaced the job's."""
    if plan.phase not in WORKING or cause.reason in _ORDINARY or cause == job.cause:
        return
    if group and group.unschedulable == cause:
        subject = f"{job.metadata.namespace}:{job.metadata.name}"
        yield Notice("PodGroupPending", f"PodGroup {subject} unschedulable, reason: {cause.message}", warning=True)
    else:
        yield Notice(cause.reason, cause.message, warning=True)


def _deadlock(job: JobView, plan: Plan) -> Cause | None:
    """A gang that counts pods which are created only once part of that gang runs."""
    if not plan.held or plan.phase != JobPhase.PENDING or plan.counts.of(PodPhase.RUNNING) or plan.ledger.finished:
        return None
    gang, minimums = job.spec.min_available, job.task_minimums
    at_first = job.replicas - sum(job.tasks[task].replicas for task in plan.held)
    # Below their sum, the tasks' own minimums do not bind.
    most = min(at_first, sum(minimums.values()) - 1) if any(minimums[task] for task in plan.held) else at_first
    if gang <= most:
        return None
    remedy = f"the job's minAvailable to at most {most}" if most else "a minAvailable on the tasks that start first"
    return Cause(
        "DependencyDeadlock",
        f"the gang counts pods of {', '.join(plan.held)}, which dependsOn holds back until other pods run; "
        f"set {remedy}",
    )


def _scheduler_says(plan: Plan, group: GroupView | None) -> Cause | None:
    if group is None or group.unschedulable is None:
        return None
    # An admitted group that only lacks the pods now being created has nothing to report.
    relevant = not group.admitted or (plan.counts.of(PodPhase.PENDING) and not plan.missing)
    return Cause(*group.unschedulable) if relevant else None


def _progress(job: JobView, plan: Plan) -> Cause:
    if timer := min(plan.ledger.timers.values(), key=lambda timer: (timer.due, timer), default=None):
        return Cause(_TIMEOUT, f"after {timer.event}, the policy {timer.action} is due at {format_time(timer.due)}")
    if plan.held:
        return Cause(_DEPENDENCY, what_it_awaits(job, plan.held[0]))
    if plan.ledger.preempted:
        return Cause(PREEMPTED, f"{what_was_preempted(plan.ledger)}; waiting for their successors to start")
    if plan.blocked:
        return Cause(_DELETION, f"waiting for pod {job.pod_name(plan.blocked)} to go, so that it can be replaced")
    if plan.phase == JobPhase.RUNNING:
        return Cause()
    return _PODS_PENDING if plan.counts.by_task else _STARTING


def _kind(cause: Cause) -> tuple[str, str]:
    return cause.reason, re.sub("[0-9]+", "", cause.message)
