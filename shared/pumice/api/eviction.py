"""What Pumice writes about an eviction, as the job controller reads it. docs/controllers.md has the formats."""

from typing import NamedTuple, Self

from pumice.api.objects import JsonObject

# The type and the reason of a victim's condition. kube-scheduler uses them too.
DISRUPTION_TARGET, PREEMPTION_BY_SCHEDULER = "DisruptionTarget", "PreemptionByScheduler"
EVICTED_BECAUSE_OF = "Pod is evicted, because of "
# On the PodGroup of victims. It outlasts them, and their Events.
LAST_EVICTION = "pumice.io/last-eviction"
# A victim's condition where the Eviction API is used, which overwrites DisruptionTarget with a reason of its own.
EVICTED = "pumice.io/Evicted"
_BY_EVICTION_API = "EvictionByEvictionAPI"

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
    """Why the pod with this status had to make room, in words that follow "because of". Empty if it did not."""
    conditions = status.get("conditions") or ()
    # Our own mark counts only once the eviction has happened, so one that a crash left behind excuses no failure.
    by_api = any(_is_disruption(each, _BY_EVICTION_API) for each in conditions)
    for condition in conditions:
        if _is_disruption(condition, PREEMPTION_BY_SCHEDULER) or (by_api and _is_true(condition, EVICTED)):
            cause: str = (condition.get("message") or "").partition(EVICTED_BECAUSE_OF)[2]
            # What follows the colon is about this pod alone.
            return cause.partition(": ")[0][:_LONGEST_CAUSE] or "preemption by a scheduler"
    return ""


def _is_disruption(condition: JsonObject, reason: str) -> bool:
    return _is_true(condition, DISRUPTION_TARGET) and condition.get("reason") == reason


def _is_true(condition: JsonObject, type_: str) -> bool:
    return (condition.get("type"), condition.get("status")) == (type_, "True")
