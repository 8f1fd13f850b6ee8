import math
from functools import lru_cache

from pumice.api import keys
from pumice.api.duration import parse_duration
from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.bids import Relief
from pumice_scheduler.engine.cycle import Action, Cycle
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.plugin import Plugin, SortKey, Vote
from pumice_scheduler.engine.policy import Policy
from pumice_scheduler.engine.reasons import Verdict, Wait
from pumice_scheduler.engine.resources import PODS, excess
from pumice_scheduler.engine.state import State

_SOURCE = "sla"
_KEYS = (keys.SLA_WAITING_TIME, keys.BARE_SLA_WAITING_TIME)


class ServiceLevel(Plugin):
    """Serves the job whose waiting time ends first. Once it has, the job is admitted and keeps what room it finds."""

    def __init__(self, state: State, arguments: Arguments) -> None:
        super().__init__(state, arguments)
        self._default = arguments.duration(keys.BARE_SLA_WAITING_TIME, "0") or math.inf

    def companion(self, policy: Policy) -> Action:
        return _Clock(self)

    def job_order(self, job: Job) -> SortKey:
        return self.deadline(job)

    def job_enqueueable(self, job: Job, relief: Relief) -> Vote | Wait:
        return Vote.PERMIT if self.deadline(job) <= self.state.now else Vote.ABSTAIN

    def job_pipelined(self, job: Job) -> Vote | Wait:
        return Vote.PERMIT if self.deadline(job) <= self.state.now and self._can_start(job) else Vote.ABSTAIN

    def deadline(self, job: Job) -> float:
        hints = job.spec.hints
        own = next(filter(None, (_seconds(hints[key]) for key in _KEYS if key in hints)), None) if hints else None
        return job.spec.created + (own or self._default)

    def _can_start(self, job: Job) -> bool:
        """A job that no draining would start must not keep room idle for ever."""
        needs = {name: need for name, need in _minimum(job).items() if name != PODS}
        limits = (queue.spec.capability for queue in job.queue.lineage)
        is_too_large = any(excess(needs, limit).keys() & limit for limit in limits)
        return job.holds_quota and not is_too_large


def _minimum(job: Job) -> dict[str, int]:
    return dict(job.request if len(job.tasks) <= job.spec.min_member else job.spec.min_resources)


class _Clock(Action):
    """Has a job tried again at the moment when its time is up."""

    def __init__(self, plugin: ServiceLevel) -> None:
        self._plugin = plugin
        self._tracker = plugin.state.track()

    def run(self, cycle: Cycle) -> None:
        state = cycle.state
        for job in self._tracker.take_jobs():
            if job.info is None or job.is_underway:
                job.verdicts.pop(_SOURCE, None)
                continue
            deadline = self._plugin.deadline(job)
            job.overdue = deadline <= state.now
            if state.now < deadline < math.inf:
                state.timers.set(job, deadline)
            if fault := _fault(job):
                state.pronounce(job, _SOURCE, Verdict(Wait(fault), aside=True))
            else:
                job.verdicts.pop(_SOURCE, None)


def _fault(job: Job) -> str | None:
    hints = job.spec.hints
    key = next((key for key in _KEYS if key in hints and not _seconds(hints[key])), None)
    return key and f"The annotation {key} is ignored: {hints[key][:64]!r} is not a positive duration such as 1h30m."


@lru_cache(maxsize=256)
def _seconds(text: str) -> float | None:
    try:
        seconds = parse_duration(text)
    except ValueError:
        return None
    return seconds if seconds > 0 else None
