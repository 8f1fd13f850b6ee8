"""A pod's phase and conditions, from the statuses of its containers."""

from collections.abc import Sequence
from enum import Enum, auto

from pumice.api.objects import JsonObject, format_time


class Role(Enum):
    INIT = auto()
    SIDECAR = auto()
    MAIN = auto()


def waiting(reason: str, message: str = "") -> JsonObject:
    return {"waiting": {"reason": reason, "message": message}}


def pod_status(
    containers: Sequence[tuple[Role, JsonObject]], finished: bool, before: JsonObject, now: float
) -> JsonObject:
    """`before` with the news. A pod is `finished` once none of its containers runs, or ever will."""
    mains = [status for role, status in containers if role is Role.MAIN]
    if finished:
        succeeded = all(each["state"].get("terminated", {}).get("exitCode") == 0 for each in mains)
        phase = "Succeeded" if succeeded else "Failed"
    else:
        phase = "Running" if all(map(_has_run, mains)) else "Pending"
    initialized = all(
        status["ready"] if role is Role.INIT else _has_run(status)
        for role, status in containers
        if role is not Role.MAIN
    )
    ready = all(status["ready"] for role, status in containers if role is not Role.INIT)
    facts = {"PodScheduled": True, "Initialized": initialized, "ContainersReady": ready, "Ready": ready}
    since = {(each["type"], each["status"]): each["lastTransitionTime"] for each in before.get("conditions", ())}
    return {
        **before,
        "phase": phase,
        "conditions": [
            {"type": name, "status": str(holds), "lastTransitionTime": since.get((name, str(holds)), format_time(now))}
            for name, holds in facts.items()
        ],
        "initContainerStatuses": [status for role, status in containers if role is not Role.MAIN],
        "containerStatuses": mains,
    }


def _has_run(status: JsonObject) -> bool:
    return "waiting" not in status["state"] or bool(status["lastState"])
