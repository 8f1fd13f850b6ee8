"""The headline figures, with a column for each configuration."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from pumice_cli.simulate.wording import CARD_MEASURES, NOTHING, duration, hours_of, percent, resources_of_note, waited
from pumice_simulator.report.figures import Comparison, Run
from pumice_simulator.report.waits import Waits


class Figure(NamedTuple):
    text: str
    cost: float | None = None
    """Less is better. None if it is neither good nor bad, or unknown."""
    is_exact: bool = True


class Line(NamedTuple):
    label: str
    texts: Sequence[str]
    best: Sequence[bool]


def summary(comparison: Comparison) -> dict[str, list[Line]]:
    """By heading."""
    lead = next(iter(resources_of_note(comparison)), None)
    groups = {
        "Jobs": _jobs(comparison.runs),
        "Wait": _waits(),
        "Utilisation": _utilisation(comparison),
        "Cards": _cards(comparison.runs),
        "Network": _network(comparison.runs),
        "Fairness": iter([("index", _fairness)]),
        "Evictions": _evictions(comparison.runs, lead),
    }
    lines = {
        heading: [_line(label, [figure(run) for run in comparison.runs]) for label, figure in rows]
        for heading, rows in groups.items()
    }
    return {heading: each for heading, each in lines.items() if each}


Rows = Iterator[tuple[str, Callable[[Run], Figure]]]


def _line(label: str, figures: Sequence[Figure]) -> Line:
    """Nothing is best where all read alike, and a lower bound never is."""
    texts = [figure.text for figure in figures]
    ranked = [(figure.cost, not figure.is_exact, figure.text) for figure in figures if figure.cost is not None]
    if len(set(texts)) == 1 or len(ranked) < 2 or min(ranked)[1]:
        return Line(label, texts, [False] * len(texts))
    return Line(label, texts, [text == min(ranked)[2] for text in texts])


def _count(count: int, cost: float | None = None) -> Figure:
    return Figure(f"{count:,}", cost)


def _jobs(runs: Sequence[Run]) -> Rows:
    yield "completed", lambda run: _count(run.outcomes.completed, -run.outcomes.completed)
    if any(run.outcomes.failed for run in runs):
        yield "failed or stopped", lambda run: _count(run.outcomes.failed, run.outcomes.failed)
    if any(run.outcomes.running for run in runs):
        yield "running at the end", lambda run: _count(run.outcomes.running)
    if any(run.outcomes.waiting for run in runs):
        yield "waiting at the end", lambda run: _count(run.outcomes.waiting, run.outcomes.waiting)
    yield "never started", lambda run: _count(len(run.never_started), len(run.never_started))
    if any(run.makespan is not None for run in runs):
        yield "makespan", lambda run: Figure(duration(run.makespan), run.makespan)


def _waits() -> Rows:
    def figure(name: str) -> Callable[[Run], Figure]:
        return lambda run: _wait(run.waits, name)

    return ((name, figure(name)) for name in ("median", "mean", "p95", "max"))


def _wait(waits: Waits | None, name: str) -> Figure:
    if waits is None:
        return Figure(NOTHING)
    wait = getattr(waits, name)
    return Figure(waited(wait), wait.seconds, not wait.at_least)


def _utilisation(comparison: Comparison) -> Rows:
    def figure(resource: str, name: str) -> Callable[[Run], Figure]:
        return lambda run: Figure(percent(getattr(run.utilisation.get(resource), name, None)))

    for resource in resources_of_note(comparison)[:1]:
        yield f"{resource}, mean", figure(resource, "mean")
        yield "while jobs waited", figure(resource, "while_jobs_waited")
        if any(run.outcomes.running for run in comparison.runs):
            yield "at the end", figure(resource, "at_end")


def _cards(runs: Sequence[Run]) -> Rows:
    def figure(kind: str, name: str) -> Callable[[Run], Figure]:
        return lambda run: Figure(percent(getattr(run.cards[kind], name).mean if kind in run.cards else None))

    for kind in sorted({kind for run in runs for kind in run.cards}):
        yield from ((f"{kind}s {words}, mean", figure(kind, name)) for name, words in CARD_MEASURES.items())


def _network(runs: Sequence[Run]) -> Rows:
    if any(run.spans and run.spans.overall for run in runs):
        yield "jobs in one leaf switch", _in_one_leaf
        yield "leaf switches a job, mean", _mean_leaves


def _in_one_leaf(run: Run) -> Figure:
    part = run.spans.in_one_leaf if run.spans else None
    return Figure(percent(part), None if part is None else -part)


def _mean_leaves(run: Run) -> Figure:
    spread = run.spans.overall if run.spans else None
    return Figure(f"{spread.mean_leaves:.2f}", spread.mean_leaves) if spread else Figure(NOTHING)


def _fairness(run: Run) -> Figure:
    return Figure(NOTHING) if run.fairness is None else Figure(f"{run.fairness:.3f}", -run.fairness)


def _evictions(runs: Sequence[Run], lead: str | None) -> Rows:
    yield "pods", lambda run: _count(run.evictions.pods, run.evictions.pods)
    if not any(run.evictions.pods for run in runs):
        return
    yield "jobs", lambda run: _count(run.evictions.jobs, run.evictions.jobs)
    if lead:
        yield f"{lead} work lost", lambda run: _lost(lead, run.evictions.work_lost.get(lead, 0))
    yield "waited again", lambda run: Figure(duration(run.evictions.waited_again), run.evictions.waited_again)


def _lost(resource: str, amount_seconds: float) -> Figure:
    return Figure(hours_of(resource, amount_seconds), amount_seconds)
