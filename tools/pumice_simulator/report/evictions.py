"""Who was evicted for whom, and what that cost."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pumice_simulator.history import History, JobRecord, PodRecord
from pumice_simulator.report.lives import Life
from pumice_simulator.report.steps import Window

_AFTERMATH_SECONDS = 120
"""A pod that its job deletes so soon after an eviction goes because of it: two grace periods, and some to spare."""


@dataclass(frozen=True)
class Incident:
    """The pods that one job lost to one other at one moment."""

    at: float
    victim: JobRecord | None
    beneficiary: JobRecord | None
    why: str
    pods: int


@dataclass(frozen=True)
class Evictions:
    pods: int
    jobs: int
    incidents: Sequence[Incident]
    work_lost: dict[str, float]
    """By resource, in the engine's units times seconds."""
    waited_again: float
    """Seconds, summed over the jobs that had no pod left."""


def evictions(history: History, lives: Sequence[Life], window: Window) -> Evictions:
    counts = Counter((each.at, each.pod.job, each.beneficiary, each.why) for each in history.evictions)
    victims = {id(each.pod): each.pod for each in history.evictions}
    lost: dict[str, float] = {}
    for pod in (victims | {id(pod): pod for life in lives for pod in _taken_along(life)}).values():
        if pod.started is not None:
            ran = (window.end if pod.ended is None else pod.ended) - pod.started
            for name, amount in pod.requests.items():
                lost[name] = lost.get(name, 0) + amount * ran
    spans = [span for life in lives for span in life.spans if span.state == "evicted"]
    return Evictions(
        pods=len(victims),
        jobs=sum(bool(life.evictions) for life in lives),
        incidents=[Incident(*key, pods) for key, pods in counts.items()],
        work_lost=lost,
        waited_again=sum((window.end if span.until is None else span.until) - span.since for span in spans),
    )


def _taken_along(life: Life) -> Iterator[PodRecord]:
    """The pods that the job deleted, to restart or to give up, upon the eviction of another."""
    for pod in life.pods if life.evictions else ():
        if pod.outcome == "Deleted" and pod.started is not None and pod.ended is not None:
            earlier = bisect_right(life.evictions, pod.ended)
            if earlier and life.evictions[earlier - 1] >= max(pod.started, pod.ended - _AFTERMATH_SECONDS):
                yield pod
