"""The smallest status patch that makes an object say what was reported; None if it says so already."""

import uuid

from pumice.api.objects import JsonObject, format_time, parse_time
from pumice.api.podgroup import PodGroupCondition, PodGroupStatus
from pumice.api.resources import Amounts, parse_resources
from pumice_scheduler.engine.decisions import GroupReport, Standing
from pumice_scheduler.engine.reasons import Wait, kind_of
from pumice_scheduler.engine.resources import CPU, MEMORY, Resources, quantity
from pumice_scheduler.shell.caches import ShownStanding, Unscheduled

UNSCHEDULABLE, SCHEDULED = "Unschedulable", "Scheduled"
_REASONS = {UNSCHEDULABLE: "NotEnoughResources", SCHEDULED: "tasks in gang are ready to be scheduled"}


def says(current: Unscheduled | None, wait: Wait) -> bool:
    """Whether a pod's condition gives this kind of reason, be it with other numbers."""
    return current is not None and current.reason == wait.code and kind_of(current.message) == kind_of(wait.message)


def pod_patch(current: Unscheduled | None, wait: Wait, now: float) -> JsonObject | None:
    if says(current, wait):
        return None
    condition = {"type": "PodScheduled", "status": "False", "reason": wait.code, "message": wait.message}
    return {"conditions": [condition if current else condition | {"lastTransitionTime": format_time(now)}]}


def group_patch(current: PodGroupStatus, report: GroupReport, now: float) -> JsonObject | None:
    wanted = {"phase": report.phase, "running": report.running, "succeeded": report.succeeded, "failed": report.failed}
    patch: JsonObject = {field: value or None for field, value in wanted.items() if getattr(current, field) != value}
    conditions = _conditions(current.conditions, report, now)
    if conditions != current.conditions:
        patch["conditions"] = [condition.model_dump(exclude_defaults=True) for condition in conditions] or None
    return patch or None


def _conditions(
    current: tuple[PodGroupCondition, ...], report: GroupReport, now: float
) -> tuple[PodGroupCondition, ...]:
    """As in Volcano, both types stay True once written, and the later of the two is the one that holds."""
    if report.why_not is None and not report.ready:
        return tuple(condition for condition in current if condition.type != UNSCHEDULABLE)
    wanted, other = (SCHEDULED, UNSCHEDULABLE) if report.why_not is None else (UNSCHEDULABLE, SCHEDULED)
    by_type = {condition.type: condition for condition in current}
    times = {name: parse_time(c.last_transition_time) for name, c in by_type.items() if c.last_transition_time}
    message, written = report.why_not or "", by_type.get(wanted)
    holds = written and written.status == "True" and times.get(wanted, 0) >= times.get(other, 0)
    if written and holds and kind_of(written.message) == kind_of(message):
        return current
    by_type[wanted] = PodGroupCondition(
        type=wanted,
        status="True",
        transition_id=str(uuid.uuid4()),
        # Times are whole seconds, and a tie would leave it open which of the two holds.
        last_transition_time=format_time(max(now, times.get(other, 0) + 1)),
        reason=_REASONS[wanted],
        message=message,
    )
    return tuple(by_type.values())


def queue_patch(current: Amounts, allocated: Resources) -> JsonObject | None:
    wanted = {name: quantity(name, amount) for name, amount in {CPU: 0, MEMORY: 0, **allocated}.items()}
    return None if parse_resources(wanted) == current else {"allocated": dict.fromkeys(current) | wanted}


def standing_patch(current: ShownStanding, standing: Standing) -> JsonObject:
    patch: JsonObject = {}
    deserved = {name: quantity(name, amount) for name, amount in (standing.deserved or {}).items()}
    if parse_resources(deserved) != current.deserved:
        patch["deserved"] = dict.fromkeys(current.deserved) | deserved if deserved else None
    if (share := "" if standing.share is None else f"{standing.share:.2f}") != current.share:
        patch["share"] = share or None
    if standing.problems != current.problems:
        patch["problems"] = list(standing.problems) or None
    return patch
