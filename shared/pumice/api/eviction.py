"""What a scheduler writes about an eviction, as the job controller reads it. docs/controllers.md has the formats."""

from typing import NamedTuple, Self

from pumice.api.objects import JsonObject

# The type and the reason of a victim's condition. kube-scheduler uses them too.
DISRUPTION_TARGET, PREEMPTION_BY_SCHEDULER = "DisruptionTarget", "PreemptionByScheduler"
EVICTED_BECAUSE_OF = "Pod is evicted, because of "
# On the PodGroup of victims. It outlasts them, and their Events.
LAST_EVICTION = "pumice.io/last-eviction"

_LONGEST_CAUSE = 400


class EvictionNote(NamedTuple):
    """The value of LAST_EVICTION."""

    at: str
    cause: str
    """Such as `reclaim for PodGroup team/urgent`."""

    def __str__(self) -> str:
        return f"{self.at} {self.cause}"

    @classmethod
    def of(cls, text: str) -> Self | None:
        at, _, cause = text[:_LONGEST_CAUSE].partition(" ")
        return cls(at, cause) if at and cause else None


def preemption_cause(status: JsonObject) -> str:
    """Why a scheduler evicted the pod with this status, in words that follow "because of". Empty if none did."""
    for condition in status.get("conditions") or ():
        if condition.get("reason") == PREEMPTION_BY_SCHEDULER and _is_disruption(condition):
            cause: str = (condition.get("message") or "").partition(EVICTED_BECAUSE_OF)[2]
            # What follows the colon is about this pod alone.
            return cause.partition(": ")[0][:_LONGEST_CAUSE] or "preemption by a scheduler"
    return ""


def _is_disruption(condition: JsonObject) -> bool:
    return (condition.get("type"), condition.get("status")) == (DISRUPTION_TARGET, "True")
