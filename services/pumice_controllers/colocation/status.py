"""A configuration's status, from the reach of its parts. No I/O."""

from collections.abc import Sequence
from typing import NamedTuple

from pumice.api.objects import JsonObject, format_time
from pumice_controllers.colocation.reach import APPLIED, UNREADABLE, Reach
from pumice_controllers.colocation.views import Configuration

IN_FORCE = "InForce"

_EMPTY = "the spec sets nothing; if the manifest did, the installed CRD is Volcano's, which drops the agent's blocks"


class Standing(NamedTuple):
    status: str
    reason: str
    message: str
    nodes: int = 0
    pods: int = 0


def standing(parts: Sequence[Reach]) -> Standing:
    if not parts:
        return Standing("False", "Empty", _EMPTY)
    reasons = [part.reason for part in parts]
    if APPLIED in reasons:
        status, reason = "True", APPLIED if set(reasons) == {APPLIED} else "PartlyApplied"
    else:
        status, reason = ("Unknown", UNREADABLE) if UNREADABLE in reasons else ("False", reasons[0])
    nodes = frozenset[str]().union(*(part.nodes for part in parts))
    message = "; ".join(part.message for part in parts)
    return Standing(status, reason, message, len(nodes), sum(part.pods for part in parts))


def stored_condition(stored: Configuration) -> JsonObject:
    return next((each for each in stored.status.get("conditions") or () if each.get("type") == IN_FORCE), {})


def status_patch(stored: Configuration, found: Standing, now: float) -> JsonObject:
    """Empty if nothing differs. Volcano's CRD drops the two counts, so their absence is no difference."""
    old = stored_condition(stored)
    since = old.get("lastTransitionTime") if old.get("status") == found.status else None
    condition = {
        "type": IN_FORCE,
        "status": found.status,
        "reason": found.reason,
        "message": found.message,
        "observedGeneration": stored.generation,
        "lastTransitionTime": since or format_time(now),
    }
    counts = {"nodes": found.nodes, "pods": found.pods}
    if condition == old and all(stored.status.get(name, count) == count for name, count in counts.items()):
        return {}
    others = [each for each in stored.status.get("conditions") or () if each.get("type") != IN_FORCE]
    return {"conditions": [*others, condition], **counts}
