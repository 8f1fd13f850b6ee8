from dataclasses import replace

import pytest

from pumice.api.keys import ALLOWED_NAMESPACES, MAX_PRIORITY, MAX_RUNNING_JOBS
from pumice.api.queue_limits import QueueLimits

READABLE = {
    "no annotation, no limit": ({"other": "1"}, QueueLimits()),
    "blanks and a last comma do not matter": ({ALLOWED_NAMESPACES: " a,\nb-1 ,"}, QueueLimits(frozenset({"a", "b-1"}))),
    "a priority may be negative": ({MAX_PRIORITY: "-10"}, QueueLimits(max_priority=-10)),
    "a cap of 0 starts nothing": ({MAX_RUNNING_JOBS: " 0 "}, QueueLimits(max_running_jobs=0)),
}
UNREADABLE = {
    "an empty list lets nobody in": (ALLOWED_NAMESPACES, " ", QueueLimits(frozenset())),
    "the well-formed names count": (ALLOWED_NAMESPACES, "a,B,c;d,*", QueueLimits(frozenset({"a"}))),
    "the name of a class allows ordinary jobs": (MAX_PRIORITY, "high", QueueLimits(max_priority=0)),
    "so does a huge number": (MAX_PRIORITY, "9" * 5000, QueueLimits(max_priority=0)),
    "a negative cap runs one job at a time": (MAX_RUNNING_JOBS, "-1", QueueLimits(max_running_jobs=1)),
    "so does a fraction": (MAX_RUNNING_JOBS, "2.5", QueueLimits(max_running_jobs=1)),
}


@pytest.mark.parametrize(("annotations", "want"), READABLE.values(), ids=list(READABLE))
def test_readable_limits(annotations: dict[str, str], want: QueueLimits) -> None:
    assert QueueLimits.of(annotations) == want


@pytest.mark.parametrize(("key", "text", "want"), UNREADABLE.values(), ids=list(UNREADABLE))
def test_an_unreadable_limit_is_named_and_strict(key: str, text: str, want: QueueLimits) -> None:
    limits = QueueLimits.of({key: text})
    assert replace(limits, faults=()) == want
    (fault,) = limits.faults
    assert fault.startswith(key)
    assert len(fault) < 200
