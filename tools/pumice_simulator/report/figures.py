"""All the figures of several runs, over one window."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pumice_simulator.history import History, JobRecord
from pumice_simulator.report.card_use import CardUse, card_use
from pumice_simulator.report.evictions import Evictions, evictions
from pumice_simulator.report.fairness import QueueShare, jain_index, queue_shares
from pumice_simulator.report.lives import Life, lives
from pumice_simulator.report.promises import Promises
from pumice_simulator.report.spans import Spans, spans
from pumice_simulator.report.steps import Steps, Window
from pumice_simulator.report.utilisation import Utilisation, utilisation
from pumice_simulator.report.waits import Waits, gang_size, started_before, waits, waits_by


@dataclass(frozen=True)
class Outcomes:
    """How many jobs stood how at the end."""

    completed: int
    failed: int
    """Ended in any other way: also aborted, terminated, or evicted for good."""
    running: int
    waiting: int


@dataclass(frozen=True)
class Run:
    name: str
    history: History
    lives: Sequence[Life]
    outcomes: Outcomes
    makespan: float | None
    """None unless every job ran, and has ended."""
    waiting: Steps
    judged: Sequence[JobRecord]
    """The jobs whose waits count: all but those that had started before the window."""
    waits: Waits | None
    waits_by_queue: Mapping[str, Waits]
    waits_by_gang_size: Mapping[str, Waits]
    utilisation: Mapping[str, Utilisation]
    shares: Mapping[str, QueueShare]
    fairness: float | None
    evictions: Evictions
    spans: Spans | None
    cards: Mapping[str, CardUse]

    @property
    def never_started(self) -> list[JobRecord]:
        return [job for job in self.judged if job.started is None]


@dataclass(frozen=True)
class Comparison:
    window: Window
    runs: Sequence[Run]


def compare(
    histories: Mapping[str, History], promises: Promises | None = None, until: float | None = None
) -> Comparison:
    """A run that came to rest before the others stays as it was until the last has; what never ends, to `until`."""
    ends = [each.end for each in histories.values()]
    if until is not None and any(job.ended is None for each in histories.values() for job in each.jobs):
        ends.append(until)
    window = Window(min(each.start for each in histories.values()), max(ends))
    return Comparison(
        window, [_run(name, history, promises or Promises(), window) for name, history in histories.items()]
    )


def _run(name: str, history: History, promises: Promises, window: Window) -> Run:
    all_lives = lives(history)
    waiting = Steps.summing(
        (span.since, span.until, 1) for life in all_lives for span in life.spans if span.state != "running"
    )
    judged = [job for job in history.jobs if not started_before(job, window)]
    used = utilisation(history, waiting, window)
    allocatable = {resource: each.allocatable for resource, each in used.items()}
    shares = queue_shares(history, all_lives, promises, allocatable, window)
    return Run(
        name=name,
        history=history,
        lives=all_lives,
        outcomes=_outcomes(all_lives),
        makespan=_makespan(history.jobs, window),
        waiting=waiting,
        judged=judged,
        waits=waits(judged, window),
        waits_by_queue=waits_by(lambda job: job.queue, judged, window),
        waits_by_gang_size=waits_by(gang_size, judged, window),
        utilisation=used,
        shares=shares,
        fairness=jain_index([share.received for share in shares.values() if share.received is not None]),
        evictions=evictions(history, all_lives, window),
        spans=spans(history),
        cards=card_use(history, window),
    )


def _outcomes(all_lives: Sequence[Life]) -> Outcomes:
    lasting = [life.spans[-1].state for life in all_lives if life.spans and life.spans[-1].until is None]
    completed = sum(life.job.ended is not None and life.job.phase == "Completed" for life in all_lives)
    running = lasting.count("running")
    return Outcomes(completed, len(all_lives) - len(lasting) - completed, running, len(lasting) - running)


def _makespan(jobs: Sequence[JobRecord], window: Window) -> float | None:
    left = [job for job in jobs if job.ended is None or job.ended >= window.start]
    ends = [job.ended for job in left if job.ended is not None and job.started is not None]
    return max(ends) - window.start if left and len(ends) == len(left) else None
