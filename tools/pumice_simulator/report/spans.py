"""How far jobs were spread over the network."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from pumice_scheduler.engine.network.tree import Domain
from pumice_simulator.hardware.places import Places
from pumice_simulator.history import History, JobRecord, PodRecord


class Span(NamedTuple):
    """Of one job, when it first had the most pods on nodes."""

    pods: int
    domain: Domain | None
    """The lowest HyperNode that had them all."""
    leaves: int
    """A node outside the tree counts as a leaf of its own."""


class Spread(NamedTuple):
    jobs: int
    mean_leaves: float
    most_leaves: int


@dataclass(frozen=True)
class Spans:
    of_jobs: Mapping[JobRecord, Span]
    overall: Spread | None
    """This and the rest leave out jobs of one pod, which would flatter every configuration."""
    in_one_leaf: float | None
    by_tier: Mapping[int | None, Spread]
    """Lowest first. None is for jobs that no one HyperNode held."""
    tier_names: Mapping[int, str]


def spans(history: History) -> Spans | None:
    """None for a cluster without HyperNodes."""
    if not history.hyper_nodes:
        return None
    places = Places(history.hyper_nodes.values(), {n.name: n.info.labels for n in history.nodes if n.info})
    placed: defaultdict[JobRecord, list[PodRecord]] = defaultdict(list)
    for pod in history.pods:
        if pod.job and pod.node:
            placed[pod.job].append(pod)
    of_jobs = {job: _span(places, _at_its_largest(pods)) for job, pods in placed.items()}
    gangs = [span for span in of_jobs.values() if span.pods > 1]
    by_tier: defaultdict[int | None, list[Span]] = defaultdict(list)
    for span in gangs:
        by_tier[span.domain.tier if span.domain else None].append(span)
    return Spans(
        of_jobs,
        _spread(gangs) if gangs else None,
        fmean(span.leaves == 1 for span in gangs) if gangs else None,
        {tier: _spread(by_tier[tier]) for tier in sorted(by_tier, key=lambda tier: (tier is None, tier))},
        {each.tier: each.tier_name for each in places.tree.domains.values() if each.tier_name},
    )


def _at_its_largest(pods: Sequence[PodRecord]) -> list[PodRecord]:
    """Pods from before and after a restart never ran together, so they are not taken together."""
    changes = [(pod.started, 1) for pod in pods if pod.started is not None]
    changes += [(pod.ended, -1) for pod in pods if pod.ended is not None]
    count, most, when = 0, 0, None
    for time, change in sorted(changes):
        if (count := count + change) > most:
            most, when = count, time
    if when is None:  # each ended as it began
        return list(pods)
    return [p for p in pods if p.started is not None and p.started <= when and (p.ended is None or p.ended > when)]


def _span(places: Places, pods: Sequence[PodRecord]) -> Span:
    nodes = {pod.node for pod in pods if pod.node}
    domain = places.tightest(nodes)
    strays = sum(not places.around(node) for node in nodes)
    return Span(len(pods), domain if domain.name else None, len(places.leaves(nodes)) + strays)


def _spread(some: Sequence[Span]) -> Spread:
    leaves = [span.leaves for span in some]
    return Spread(len(some), fmean(leaves), max(leaves))
