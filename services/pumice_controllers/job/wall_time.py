"""How long a job has run, and how long it may."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from pumice.api import keys
from pumice.api.duration import format_duration
from pumice.api.job import JobAction
from pumice.api.objects import parse_time
from pumice.api.run_time import max_run_time, parse_run_time
from pumice_controllers.job.ledger import NO_SLOT, Ledger
from pumice_controllers.job.policies import Order
from pumice_controllers.job.views import Cause, JobView


class Limit(NamedTuple):
    seconds: float
    source: str

    def ends_at(self, ledger: Ledger) -> float | None:
        """None while the clock stands still."""
        return None if ledger.running_since is None else ledger.running_since + self.seconds - ledger.ran

    def is_reached(self, ledger: Ledger, now: float) -> bool:
        end = self.ends_at(ledger)
        return ledger.ran >= self.seconds if end is None else now >= end

    def order(self) -> Order:
        message = f"the job has run for {format_duration(self.seconds)}, the {keys.MAX_RUN_TIME} of {self.source}"
        return Order(JobAction.TERMINATE_JOB, NO_SLOT, Cause("MaxRunTimeExceeded", message))


def limit_of(job: JobView, ceiling: str | None) -> Limit | None:
    """The shorter of the job's own limit and its queue's `ceiling`. One that cannot be read does not count."""
    limits = []
    for source, annotations in _sources(job, ceiling):
        with suppress(ValueError):
            if (seconds := max_run_time(annotations)) is not None:
                limits.append(Limit(seconds, source))
    return min(limits, key=lambda limit: limit.seconds, default=None)


def running_estimate(job: JobView, ceiling: str | None) -> str | None:
    """What its PodGroup tells the scheduler: the shortest run time that the job declares or is held to."""
    times = [limit.seconds] if (limit := limit_of(job, ceiling)) else []
    for text in filter(None, (job.spec.running_estimate, job.metadata.annotations.get(keys.RUNNING_ESTIMATE))):
        with suppress(ValueError):
            times.append(parse_run_time(text))
    return format_duration(min(times)) if times else None


def unreadable_limits(job: JobView, ceiling: str | None) -> Iterator[str]:
    for source, annotations in _sources(job, ceiling):
        try:
            max_run_time(annotations)
        except ValueError as error:
            yield f"the {keys.MAX_RUN_TIME} of {source} has no effect: {error}"


def with_clock(job: JobView, ledger: Ledger, now: float, *, running: bool) -> Ledger:
    """Start or stop the clock. It rounds in the job's favour."""
    since, state = ledger.running_since, job.status.state
    if since is None and job.status.running and state.last_transition_time:
        # It was started by a controller that keeps no clock.
        since = math.ceil(parse_time(state.last_transition_time)) + 1
    if running:
        return replace(ledger, running_since=math.ceil(now) if since is None else since)
    return replace(ledger, running_since=None, ran=ledger.ran + (0 if since is None else max(int(now) - since, 0)))


def _sources(job: JobView, ceiling: str | None) -> Iterator[tuple[str, Mapping[str, str]]]:
    yield "the job", job.metadata.annotations
    if ceiling is not None:
        yield f"queue {job.spec.queue}", {keys.MAX_RUN_TIME: ceiling}
