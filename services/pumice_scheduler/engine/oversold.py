"""Batch resources, whose amounts the node agents revise every few seconds. That is news only while a job wants them."""

import math
from collections.abc import Iterable

from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.reasons import Change
from pumice_scheduler.engine.resources import BATCH
from pumice_scheduler.engine.timers import Timers


class Oversold:
    def __init__(self, jobs: Iterable[Job], alarms: Timers[Change], least_gap: float) -> None:
        self._alarms, self._least_gap = alarms, least_gap
        self._wanting = set(filter(_wants_more, jobs))
        self._announced = -math.inf
        self.has_changed = False

    def review(self, changed: Iterable[Job], now: float) -> bool:
        """Whether to announce a change of nodes now. If the last was only just announced, an alarm does it later."""
        for job in changed:
            if _wants_more(job):
                self._wanting.add(job)
            else:
                self._wanting.discard(job)
        if not (self.has_changed and self._wanting):
            return False
        self.has_changed = False
        if self._announced <= now:
            self._announced = max(now, self._announced + self._least_gap)
        if self._announced > now:
            self._alarms.set(Change.NODES, self._announced)
        return self._announced <= now


def _wants_more(job: Job) -> bool:
    wanted = (job.request, job.spec.min_resources) if job.info else ()
    return any(each.get(name, 0) > job.committed.get(name, 0) for each in wanted for name in BATCH.values())
