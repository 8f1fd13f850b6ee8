"""The geometry of the page's plots, in percent of the plot's size. None grows with the number of jobs."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from math import ceil, floor, log10
from typing import NamedTuple

from pumice_cli.simulate.wording import percent, resources_of_note
from pumice_insight.units import amount, span
from pumice_simulator.report.figures import Comparison
from pumice_simulator.report.steps import Steps, Window
from pumice_simulator.report.waits import wait_of

MOST_QUEUES = 8
_MOST_RESOURCES = 5
_PARTS = 250
_MOST_TICKS = 6
_TICK_SECONDS = (1, 5, 15, 30, 60, 300, 900, 1800, 3600, 7200, 14400, 21600, 43200)
_DAY = 86400
_SHORTEST_WAITS = (1, 60, 600, 3600, 4 * 3600, 12 * 3600)
_WAIT_LABELS = ("none", "<1m", "<10m", "<1h", "<4h", "<12h", "longer", "never")


class Tick(NamedTuple):
    at: float
    text: str


class Curve(NamedTuple):
    style: str
    path: str


@dataclass(frozen=True)
class Plot:
    title: str
    levels: Sequence[Tick]
    curves: Sequence[Curve]


class Bar(NamedTuple):
    run: int
    left: float
    width: float
    height: float
    jobs: int
    label: str


@dataclass(frozen=True)
class Histogram:
    levels: Sequence[Tick]
    ticks: Sequence[Tick]
    bars: Sequence[Bar]


def drawn_window(comparison: Comparison) -> Window:
    """What never ends is drawn a little further, or the state that the run came to rest in would have no width."""
    start, end = comparison.window
    if start == end:
        return Window(start, start + 60)
    lasts = any(run.outcomes.running or run.outcomes.waiting for run in comparison.runs)
    return Window(start, end + (end - start) * (0.02 if lasts else 0))


def time_ticks(window: Window) -> list[Tick]:
    days = (_DAY * digit * 10**power for power in count() for digit in (1, 2, 5))
    step = next(step for steps in (_TICK_SECONDS, days) for step in steps if window.length / step <= _MOST_TICKS)
    return [Tick(100 * at / window.length, span(at) if at else "0") for at in range(0, int(window.length) + 1, step)]


def utilisation_plots(comparison: Comparison, window: Window) -> list[Plot]:
    levels = [Tick(level, percent(level / 100)) for level in (0, 50, 100)]
    return [
        Plot(
            f"{resource} in use",
            levels,
            [
                Curve(run_style(index), _path(run.utilisation[resource].fraction, window, 1))
                for index, run in enumerate(comparison.runs)
                if resource in run.utilisation
            ],
        )
        for resource in resources_of_note(comparison)[:_MOST_RESOURCES]
    ]


def waiting_plot(comparison: Comparison, window: Window) -> Plot:
    top = _round_up(max(run.waiting.means(window, _PARTS).max() for run in comparison.runs))
    curves = [Curve(run_style(index), _path(run.waiting, window, top)) for index, run in enumerate(comparison.runs)]
    return Plot("Jobs waiting", _count_levels(top), curves)


def share_plots(comparison: Comparison, window: Window) -> list[list[Plot]]:
    """For each of the queues that were due the most, a plot for each run. Those of one resource share a scale."""
    weight: Counter[str] = Counter()
    tops: dict[tuple[str, str], float] = {}
    for run in comparison.runs:
        for queue, share in run.shares.items():
            whole = run.utilisation[share.resource].allocatable.last(window)
            weight[queue] += round(1e6 * share.due.mean(window) / whole)
            peak = max(share.due.peak(window), share.used.peak(window), tops.get((queue, share.resource), 1))
            tops[queue, share.resource] = peak
    rows = []
    for queue in sorted(name for name, _ in weight.most_common(MOST_QUEUES)):
        row = []
        for index, run in enumerate(comparison.runs):
            if found := run.shares.get(queue):
                top = tops[queue, found.resource]
                curves = [
                    Curve(f"area {run_style(index)}", f"{_path(found.used, window, top)}V100H0Z"),
                    Curve("due", _path(found.due, window, top)),
                ]
                levels = [Tick(0, "0"), Tick(100, amount(found.resource, top))]
                title = f"{queue}, {found.resource}" + (f": {run.name}" if len(comparison.runs) > 1 else "")
                row.append(Plot(title, levels, curves))
        rows.append(row)
    return rows


def wait_histogram(comparison: Comparison) -> Histogram:
    counts = [
        Counter(
            len(_WAIT_LABELS) - 1 if wait.at_least else bisect_right(_SHORTEST_WAITS, wait.seconds)
            for wait in (wait_of(job, comparison.window) for job in run.judged)
        )
        for run in comparison.runs
    ]
    top = _round_up(max((jobs for each in counts for jobs in each.values()), default=0))
    slot = 100 / len(_WAIT_LABELS)
    width = 0.76 * slot / len(counts)
    bars = [
        Bar(run, (bucket + 0.12) * slot + run * width, 0.92 * width, 100 * jobs / top, jobs, _WAIT_LABELS[bucket])
        for run, each in enumerate(counts)
        for bucket, jobs in sorted(each.items())
    ]
    ticks = [Tick((index + 0.5) * slot, label) for index, label in enumerate(_WAIT_LABELS)]
    return Histogram(_count_levels(top), ticks, bars)


def run_style(index: int) -> str:
    """The style sheet has this many pairs of colour and dash."""
    return f"run{index % 6}"


def _path(steps: Steps, window: Window, top: float) -> str:
    heights = [f"{100 - 100 * min(1, mean / top):.1f}" for mean in steps.means(window, _PARTS)]
    turns = (
        f"H{100 * part / _PARTS:g}V{heights[part]}" for part in range(1, _PARTS) if heights[part] != heights[part - 1]
    )
    return f"M0 {heights[0]}{''.join(turns)}H100"


def _round_up(jobs: float) -> int:
    """To a round number whose half is whole too."""
    unit = max(2, int(10 ** floor(log10(max(jobs, 1) / 2))))
    return max(1, ceil(jobs / unit - 1e-9)) * unit


def _count_levels(top: int) -> list[Tick]:
    return [Tick(0, "0"), Tick(50, f"{top // 2:,}"), Tick(100, f"{top:,}")]
