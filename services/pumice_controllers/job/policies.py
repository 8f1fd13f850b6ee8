"""From what happened to a job's pods to the actions that its policies call for.

Events are derived from the ledger and the pods, never from a watch, so none is lost in an outage.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from pumice.api.duration import format_duration
from pumice.api.job import JobAction, JobEvent, LifecyclePolicy
from pumice_controllers.job.census import News
from pumice_controllers.job.ledger import NO_SLOT, Ledger, Slot, Timer
from pumice_controllers.job.preemption import Excuse
from pumice_controllers.job.views import Cause, JobPod, JobView, PodPhase, timeout_of

# A pod's creation time is rounded down to the second, and a timeout must not end early.
_TIMESTAMP_PRECISION = 1.0


class Incident(NamedTuple):
    event: JobEvent
    slot: Slot
    at: float
    exit_code: int = 0
    failure: str = ""


class Order(NamedTuple):
    """An action to carry out now."""

    action: str
    slot: Slot
    cause: Cause
    excused: bool = False
    """It follows from preemption."""


@dataclass(frozen=True, slots=True)
class Ruling:
    orders: list[Order]
    timers: dict[Slot, Timer]
    announcements: set[str]
    """Of the timers that were started."""
    wake_at: float | None
    """When the next timeout ends."""


def apply_policies(job: JobView, ledger: Ledger, news: News, staying: Mapping[Slot, JobPod], now: float) -> Ruling:
    """`ledger` has the news in it already; `staying` are the unfinished pods that the job keeps."""
    timers = {slot: timer for slot, timer in ledger.timers.items() if _stands(job, ledger, staying, slot, timer)}
    excuse = Excuse.of(job, ledger)
    orders = [
        _order(job, Incident(JobEvent(timer.event), slot, now, timer.exit_code), timer.action, excuse)
        for slot, timer in sorted(timers.items(), key=lambda entry: (entry[1].due, entry[0]))
        if timer.due <= now
    ]
    timers = {slot: timer for slot, timer in timers.items() if timer.due > now}
    deadlines: list[float] = []
    announcements = set()

    for incident in sorted(_incidents(job, ledger, news, staying, now), key=lambda incident: incident.at):
        policy = matching_policy(job, incident)
        if policy is None or policy.action == JobAction.RESUME_JOB:
            continue
        timeout = timeout_of(policy)
        if incident.event == JobEvent.POD_PENDING:
            # The pod itself keeps this time, so nothing needs to be stored.
            due = incident.at + _TIMESTAMP_PRECISION + timeout
            if due > now:
                deadlines.append(due)
                continue
        elif timeout:
            if incident.slot not in timers or timers[incident.slot].action != policy.action:
                due = math.ceil(now + timeout)
                timers[incident.slot] = Timer(incident.event.value, policy.action, due, incident.exit_code)
                announcements.add(f"Execute action {policy.action} after {format_duration(timeout)}")
            continue
        orders.append(_order(job, incident, policy.action, excuse))

    deadlines += (timer.due for timer in timers.values())
    return Ruling(orders, timers, announcements, min(deadlines, default=None))


def matching_policy(job: JobView, incident: Incident) -> LifecyclePolicy | None:
    """The first of the task's policies that matches, or else the first of the job's."""
    task = job.tasks.get(incident.slot.task)
    for policy in (*task.policies, *job.spec.policies) if task else job.spec.policies:
        events = policy.all_events
        by_event = incident.event in events or JobEvent.ANY in events
        if by_event and (incident.event != JobEvent.POD_PENDING or timeout_of(policy)):
            return policy
        if incident.event == JobEvent.POD_FAILED and incident.exit_code and policy.exit_code == incident.exit_code:
            return policy
    return None


def _stands(job: JobView, ledger: Ledger, staying: Mapping[Slot, JobPod], slot: Slot, timer: Timer) -> bool:
    """Whether a timer still has a reason to run."""
    if timer.event == JobEvent.UNKNOWN:
        return ledger.group_unknown
    if timer.event in (JobEvent.POD_FAILED, JobEvent.POD_EVICTED):
        recovered = slot in ledger.succeeded or (slot in staying and staying[slot].phase == PodPhase.RUNNING)
        return job.has(slot) and not recovered
    return job.has(slot) and timer.event in (JobEvent.TASK_COMPLETED, JobEvent.TASK_FAILED)


def _incidents(
    job: JobView, ledger: Ledger, news: News, staying: Mapping[Slot, JobPod], now: float
) -> Iterator[Incident]:
    """Of two that happened in the same second, the likelier cause of the other comes first."""
    for slot, last_sight in sorted(news.lost.items()):
        yield _loss(job, slot, last_sight, now)
    finished = sorted(news.finished, key=lambda pod: (pod.ended_at or now, pod.slot))
    for pod in finished:
        if pod.phase == PodPhase.FAILED:
            yield Incident(JobEvent.POD_FAILED, pod.slot, pod.ended_at or now, pod.exit_code, pod.failure)
    if last_to_succeed := {pod.slot.task: pod for pod in finished if pod.phase == PodPhase.SUCCEEDED}:
        succeeded = Counter(slot.task for slot in ledger.succeeded)
        for task, pod in last_to_succeed.items():
            if succeeded[task] >= job.tasks[task].replicas:
                yield Incident(JobEvent.TASK_COMPLETED, pod.slot, pod.ended_at or now)
    yield from _crash_loops(job, staying, now)
    if ledger.group_unknown and not job.ledger.group_unknown:
        yield Incident(JobEvent.UNKNOWN, NO_SLOT, now)
    timed = {task for task in job.tasks if matching_policy(job, Incident(JobEvent.POD_PENDING, Slot(task, 0), now))}
    for slot, pod in staying.items():
        if slot.task in timed and pod.phase == PodPhase.PENDING:
            yield Incident(JobEvent.POD_PENDING, slot, pod.created_at)


def _loss(job: JobView, slot: Slot, last_sight: JobPod | None, now: float) -> Incident:
    """An evicted pod usually fails on its way out. That failure counts only if no policy is about the eviction."""
    eviction = Incident(JobEvent.POD_EVICTED, slot, (last_sight and last_sight.ended_at) or now)
    if last_sight and last_sight.phase == PodPhase.FAILED and matching_policy(job, eviction) is None:
        return Incident(JobEvent.POD_FAILED, slot, eviction.at, last_sight.exit_code, last_sight.failure)
    return eviction


def _crash_loops(job: JobView, staying: Mapping[Slot, JobPod], now: float) -> Iterator[Incident]:
    """Tasks whose containers have restarted too often, each with its most restarted pod."""
    restarts: Counter[str] = Counter()
    worst: dict[str, Slot] = {}
    for count, slot in sorted((pod.restarts, slot) for slot, pod in staying.items() if pod.restarts):
        restarts[slot.task] += count
        worst[slot.task] = slot
    for task, slot in worst.items():
        if restarts[task] >= job.tasks[task].max_retry:
            yield Incident(JobEvent.TASK_FAILED, slot, now)


def failure_of(job: JobView, slot: Slot, exit_code: int = 0, failure: str = "") -> str:
    how = (f" with exit code {exit_code}" if exit_code else "") + (f" ({failure})" if failure else "")
    return f"pod {job.pod_name(slot)} failed{how}"


def _order(job: JobView, incident: Incident, action: str, excuse: Excuse) -> Order:
    """Its cause names the pod, the exit code and the policy."""
    pod, task, policy = job.pod_name(incident.slot), incident.slot.task, matching_policy(job, incident)
    what = {
        JobEvent.POD_PENDING: f"pod {pod} stayed pending",
        JobEvent.POD_FAILED: failure_of(job, incident.slot, incident.exit_code, incident.failure),
        JobEvent.POD_EVICTED: f"pod {pod} was evicted",
        JobEvent.TASK_COMPLETED: f"task {task} completed",
        JobEvent.TASK_FAILED: f"the containers of task {task} restarted too often, most of all in pod {pod}",
        JobEvent.UNKNOWN: "some pods run while the rest of the gang cannot be placed",
    }[incident.event]
    wait = f" after {format_duration(timeout_of(policy))}" if policy and timeout_of(policy) else ""
    message = f"{what}, and the policy is {action}{wait}" + (f" ({_path_of(job, task, policy)})" if policy else "")
    if excused := excuse.covers(incident.event, incident.slot):
        message += f"; the cause is {excuse.cause}, so no retry is spent"
    return Order(action, incident.slot, Cause(incident.event.value, message), excused)


def _path_of(job: JobView, task: str, policy: LifecyclePolicy) -> str:
    if task in job.tasks and policy in job.tasks[task].policies:
        return f"spec.tasks[{job.task_positions[task]}].policies[{job.tasks[task].policies.index(policy)}]"
    return f"spec.policies[{job.spec.policies.index(policy)}]"
