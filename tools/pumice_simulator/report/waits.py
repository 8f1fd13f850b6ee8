"""How long jobs waited for their start. One that never started counts as waiting until the window ends."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from pumice_simulator.history import JobRecord
from pumice_simulator.report.steps import Window

_GANG_SIZES = ((1, "1"), (4, "2-4"), (16, "5-16"), (64, "17-64"), (inf, "65+"))
GANG_SIZES = tuple(label for _, label in _GANG_SIZES)


class Wait(NamedTuple):
    seconds: float
    at_least: bool = False
    """The true figure may be larger, because of jobs that had not started by the end."""


@dataclass(frozen=True)
class Waits:
    jobs: int
    never_started: int
    mean: Wait
    median: Wait
    p95: Wait
    max: Wait


def started_before(job: JobRecord, window: Window) -> bool:
    """Such a job's wait, in a snapshot, is not the doing of the configuration on trial."""
    return any(time is not None and time < window.start for time in (job.started, job.ended))


def wait_of(job: JobRecord, window: Window) -> Wait:
    until = window.end if job.started is None else job.started
    return Wait(max(0.0, until - max(job.arrived, window.start)), at_least=job.started is None)


def waits(jobs: Sequence[JobRecord], window: Window) -> Waits | None:
    each = [wait_of(job, window) for job in jobs]
    if not each:
        return None
    least = sorted(wait.seconds for wait in each)
    most = sorted(inf if wait.at_least else wait.seconds for wait in each)

    def percentile(percent: int) -> Wait:
        rank = -(-percent * len(each) // 100) - 1
        return Wait(least[rank], most[rank] > least[rank])

    never = most.count(inf)
    mean = Wait(sum(least) / len(each), never > 0)
    return Waits(len(each), never, mean, percentile(50), percentile(95), percentile(100))


def waits_by(label: Callable[[JobRecord], str], jobs: Sequence[JobRecord], window: Window) -> dict[str, Waits]:
    groups = defaultdict(list)
    for job in jobs:
        groups[label(job)].append(job)
    return {name: found for name, group in groups.items() if (found := waits(group, window))}


def gang_size(job: JobRecord) -> str:
    return next(label for largest, label in _GANG_SIZES if job.min_available <= largest)
