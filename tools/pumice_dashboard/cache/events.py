"""The Events of the objects that have a page."""

from typing import NamedTuple

from pumice.api.kinds import JOB, POD, POD_GROUP, QUEUE, VOLCANO_JOB
from pumice.api.objects import JsonObject, Key
from pumice_scheduler.engine.clock import moment

_SUBJECTS = frozenset(kind.kind for kind in (JOB, VOLCANO_JOB, POD_GROUP, POD, QUEUE))


class EventRow(NamedTuple):
    kind: str
    subject: Key
    uid: str
    """The subject's."""
    namespace: str
    """The event's own, on which the right to read it depends."""
    time: float
    warning: bool
    reason: str
    message: str
    repeats: int


def event_row(raw: JsonObject) -> EventRow | None:
    subject, series, metadata = raw["involvedObject"], raw.get("series") or {}, raw["metadata"]
    if subject.get("kind") not in _SUBJECTS:
        return None
    time = series.get("lastObservedTime") or raw.get("lastTimestamp") or raw.get("eventTime")
    return EventRow(
        kind=subject["kind"],
        subject=Key(subject.get("namespace", ""), subject.get("name", "")),
        uid=subject.get("uid", ""),
        namespace=metadata["namespace"],
        time=moment(time or metadata.get("creationTimestamp")),
        warning=raw.get("type") == "Warning",
        reason=raw.get("reason", ""),
        message=raw.get("message", ""),
        repeats=series.get("count") or raw.get("count") or 1,
    )
