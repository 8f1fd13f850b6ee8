"""How much of the nodes was handed out. It counts requests: a simulated pod uses nothing."""

from collections.abc import Iterable
from dataclasses import dataclass

from pumice_simulator.history import History, PodRecord
from pumice_simulator.report.steps import Steps, Window, ratio


@dataclass(frozen=True)
class Utilisation:
    allocatable: Steps
    fraction: Steps
    mean: float
    while_jobs_waited: float | None
    peak: float
    at_end: float


def held(pods: Iterable[PodRecord], resource: str) -> Steps:
    return Steps.summing(
        (pod.started, pod.ended, pod.requests[resource])
        for pod in pods
        if pod.started is not None and resource in pod.requests
    )


def utilisation(history: History, waiting: Steps, window: Window) -> dict[str, Utilisation]:
    """Of every resource that some node has."""
    names = {node.name for node in history.nodes}
    pods = [pod for pod in history.pods if pod.node in names]
    found = {}
    for resource in sorted({name for node in history.nodes for name, count in node.allocatable.items() if count}):
        whole = Steps.summing((node.arrived, None, node.allocatable.get(resource, 0)) for node in history.nodes)
        used = held(pods, resource)
        fraction = used.over(whole)
        found[resource] = Utilisation(
            allocatable=whole,
            fraction=fraction,
            mean=ratio(used, whole, window) or 0.0,
            while_jobs_waited=ratio(used.during(waiting), whole.during(waiting), window),
            peak=fraction.peak(window),
            at_end=fraction.last(window),
        )
    return found
