"""Each job's time, cut into spans of waiting and running."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf
from typing import Literal, NamedTuple

from pumice_simulator.history import History, JobRecord, PodRecord

State = Literal["waiting", "running", "evicted"]
"""`evicted` is waiting again, after an eviction."""


class Span(NamedTuple):
    state: State
    since: float
    until: float | None
    """None if it lasted to the end."""


@dataclass(frozen=True)
class Life:
    job: JobRecord
    pods: Sequence[PodRecord]
    spans: Sequence[Span]
    evictions: Sequence[float]


def lives(history: History) -> list[Life]:
    pods: dict[JobRecord | None, list[PodRecord]] = defaultdict(list)
    evictions: dict[JobRecord | None, set[float]] = defaultdict(set)
    for pod in history.pods:
        pods[pod.job].append(pod)
    for eviction in history.evictions:
        evictions[eviction.pod.job].add(eviction.at)
    found = []
    for job in history.jobs:
        times = sorted(evictions[job])
        spans = [span for span in _spans(job, pods[job], times) if span.until is None or span.until > span.since]
        found.append(Life(job, pods[job], spans, times))
    return found


def _spans(job: JobRecord, pods: Sequence[PodRecord], evictions: Sequence[float]) -> Iterator[Span]:
    if job.started is None:
        yield Span("waiting", job.arrived, job.ended)
        return
    yield Span("waiting", job.arrived, job.started)
    reached, state = job.started, _state(evicted=False)
    unseen = list(reversed(evictions))
    for since, until in _on_nodes(pods, job.started):
        yield Span(state, reached, since)
        yield Span("running", since, None if until == inf else until)
        reached, state = until, _state(evicted=bool(unseen) and unseen[-1] <= until)
        while unseen and unseen[-1] <= until:
            unseen.pop()
    # Only a vcjob waits without pods: a bare pod that was evicted is not made again.
    if reached < inf and (job.kind == "Job" or any(pod.started is None for pod in pods)):
        yield Span(state, reached, job.ended)


def _state(*, evicted: bool) -> State:
    return "evicted" if evicted else "waiting"


def _on_nodes(pods: Sequence[PodRecord], started: float) -> list[tuple[float, float]]:
    """The stretches, from `started` on, in which any of the pods was on a node."""
    stays = sorted(
        (max(pod.started, started), inf if pod.ended is None else pod.ended) for pod in pods if pod.started is not None
    )
    merged: list[tuple[float, float]] = []
    for since, until in stays:
        if merged and since <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], until)
        elif until >= since:
            merged.append((since, until))
    return merged
