"""The words in which an eviction is recorded. Each text starts as Volcano's does."""

from collections import Counter
from collections.abc import Sequence

from pumice.api.eviction import DISRUPTION_TARGET, EVICTED_BECAUSE_OF, PREEMPTION_BY_SCHEDULER
from pumice.api.objects import JsonObject, format_time
from pumice_scheduler.engine.decisions import Evict

_MOST_NAMES = 8


def cause_of(eviction: Evict) -> str:
    """What the victims of one decision have in common."""
    return eviction.why + (f" for PodGroup {eviction.beneficiary.key}" if eviction.beneficiary else "")


def pod_message(eviction: Evict) -> str:
    return EVICTED_BECAUSE_OF + cause_of(eviction) + (f": {eviction.detail}" if eviction.detail else "")


def victim_message(evictions: Sequence[Evict]) -> str:
    """For a PodGroup that lost these pods to one cause."""
    names = _listed([eviction.pod.key.name for eviction in evictions])
    return f"{cause_of(evictions[0])}: evicted {_pods(len(evictions))} ({names})"


def beneficiary_message(evictions: Sequence[Evict]) -> str:
    losses = Counter(eviction.group.key for eviction in evictions)
    groups = _listed([f"{count} of PodGroup {group}" for group, count in losses.most_common()])
    return f"{evictions[0].why}: evicted {_pods(len(evictions))} to make room for this group ({groups})"


def marks(eviction: Evict, scheduler_name: str, now: float) -> list[JsonObject]:
    """The conditions of a pod that is about to be deleted."""
    message, since = pod_message(eviction), {"lastTransitionTime": format_time(now)}
    preempting = f"{scheduler_name}: preempting to accommodate a higher priority pod. {message}"
    return [
        {"type": "Ready", "status": "False", "reason": "Evict", "message": message, **since},
        {
            "type": DISRUPTION_TARGET,
            "status": "True",
            "reason": PREEMPTION_BY_SCHEDULER,
            "message": preempting,
            **since,
        },
    ]


def without_marks(pod: JsonObject, now: float) -> list[JsonObject]:
    """The patch of conditions that takes `marks` back. Readiness is worked out as the kubelet does it."""
    status = pod.get("status") or {}
    holds = {condition["type"]: condition["status"] == "True" for condition in status.get("conditions") or ()}
    ready = (
        status.get("phase") == "Running"
        and all(container.get("ready") for container in status.get("containerStatuses") or ())
        and all(holds.get(gate["conditionType"]) for gate in pod["spec"].get("readinessGates") or ())
    )
    readiness = {"status": str(ready), "reason": None, "message": None, "lastTransitionTime": format_time(now)}
    return [{"type": "Ready", **readiness}, {"type": DISRUPTION_TARGET, "$patch": "delete"}]


def _pods(count: int) -> str:
    return "1 pod" if count == 1 else f"{count} pods"


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more} more" if more > 0 else "")
