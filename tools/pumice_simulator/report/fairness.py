"""What each queue got of what it was due: its share, or its demand where that was less."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import Literal

from pumice_scheduler.engine.resources import PODS
from pumice_simulator.history import History, PodRecord
from pumice_simulator.report.lives import Life, Span
from pumice_simulator.report.promises import Promises
from pumice_simulator.report.steps import Holding, Steps, Window, ratio
from pumice_simulator.report.utilisation import held


@dataclass(frozen=True)
class QueueShare:
    resource: str
    """The one of which the queue asked for the largest part of the cluster."""
    basis: Literal["deserved", "weight"]
    used: Steps
    due: Steps
    received: float | None
    """The part of its due that it held. What it borrowed at one time does not make up for another."""


def queue_shares(
    history: History, lives: Sequence[Life], promises: Promises, allocatable: Mapping[str, Steps], window: Window
) -> dict[str, QueueShare]:
    """Of the queues that asked for something that the nodes have."""
    by_queue = defaultdict(list)
    for life in lives:
        by_queue[life.job.queue].append(life)
    demands = {
        resource: {queue: Steps.summing(_demand(own, resource)) for queue, own in by_queue.items()}
        for resource in allocatable
        if resource != PODS
    }
    weights = {queue: history.queue_weights.get(queue, 1) for queue in by_queue}
    per_weight = {name: allocatable[name].over(_asking_weight(each, weights)) for name, each in demands.items()}
    stated = {name for queue in by_queue for name in promises.deserved.get(queue, ())}
    shares = {}
    for queue, own in sorted(by_queue.items()):
        asked = {name: ratio(each[queue], allocatable[name], window) or 0 for name, each in demands.items()}
        if not any(asked.values()):
            continue
        resource = max(asked, key=asked.__getitem__)
        if resource in stated:
            promised = Steps.constant(promises.deserved.get(queue, {}).get(resource, 0))
        else:
            promised = per_weight[resource].scaled(weights[queue])
        # The scheduler's figure alone would flatter it: it gives no share for the jobs that it does not admit.
        given = Steps.through([(time, amounts.get(resource, 0)) for time, amounts in history.deserved.get(queue, ())])
        share = given.floored(promised).capped(Steps.constant(promises.capability.get(queue, {}).get(resource, inf)))
        due = demands[resource][queue].capped(share)
        used = held((pod for life in own for pod in life.pods), resource)
        received = ratio(used.capped(due), due, window)
        shares[queue] = QueueShare(resource, "deserved" if resource in stated else "weight", used, due, received)
    return shares


def jain_index(values: Collection[float]) -> float | None:
    """1 if all are equal, and 1/n if one has everything. None if there is nothing to compare."""
    squares = sum(value**2 for value in values)
    return min(1.0, sum(values) ** 2 / (len(values) * squares)) if len(values) > 1 and squares else None


def _demand(lives: Sequence[Life], resource: str) -> Iterator[Holding]:
    """A job that waits asks for its minimum. One that runs asks for all its pods, on a node or not."""
    for life in lives:
        running = [span for span in life.spans if span.state == "running"]
        if minimum := life.job.requests.get(resource):
            yield from ((span.since, span.until, minimum) for span in life.spans if span.state != "running")
        for pod in life.pods if running else ():
            if amount := pod.requests.get(resource):
                yield from ((since, until, amount) for since, until in _overlaps(pod, running))


def _overlaps(pod: PodRecord, spans: Sequence[Span]) -> Iterator[tuple[float, float | None]]:
    first = max(0, bisect_right(spans, pod.created, key=lambda span: span.since) - 1)
    for span in map(spans.__getitem__, range(first, len(spans))):
        if pod.ended is not None and pod.ended <= span.since:
            return
        ends = [end for end in (pod.ended, span.until) if end is not None]
        yield max(pod.created, span.since), min(ends, default=None)


def _asking_weight(demands: Mapping[str, Steps], weights: Mapping[str, int]) -> Steps:
    """The summed weights of the queues that have any demand."""
    return Steps.summing(
        (since, until, weights[queue]) for queue, demand in demands.items() for since, until in demand.stretches()
    )
