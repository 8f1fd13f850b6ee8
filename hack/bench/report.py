"""Results as Markdown tables."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from hack.bench.arena import Contestant, Size

_HEADINGS = ("Workload", "System", "Median", "Range", "Pumice / this", "Scheduler CPU", "Peak memory")


class Run(NamedTuple):
    figure: float
    cpu_seconds: float | None = None
    """Of the scheduler, if one ran. So is the memory."""
    peak_mib: float | None = None
    progress: Sequence[tuple[float, int]] = ()
    """In `drain`, the seconds since its start and the pods bound by then."""


def race_heading(sizes: Mapping[str, Size]) -> str:
    """`sizes` are by race. Races are named only if they differ in size."""
    races: dict[str, list[str]] = {}
    for name, size in sizes.items():
        races.setdefault(f"{size.nodes:,} nodes, {size.pods:,} pods", []).append(name)
    return "; ".join(f"{', '.join(names)}: {size}" if len(races) > 1 else size for size, names in races.items())


def race_table(results: Mapping[tuple[str, Contestant], Sequence[Run]], units: Mapping[str, str]) -> str:
    rows = []
    for (name, contestant), runs in results.items():
        figures = [run.figure for run in runs]
        median = statistics.median(figures)
        ours = _median(run.figure for run in results.get((name, Contestant.PUMICE), ()))
        cpu, memory = _median(run.cpu_seconds for run in runs), _median(run.peak_mib for run in runs)
        comparable = ours is not None and median > 0 and contestant is not Contestant.PUMICE
        rows.append(
            (
                name,
                contestant,
                f"{number(median)} {units[name]}",
                f"{number(min(figures))} to {number(max(figures))}" if len(figures) > 1 else "",
                f"{ours / median:.2f}" if comparable else "",
                "" if cpu is None else f"{cpu:.1f} s",
                "" if memory is None else f"{memory:.0f} MiB",
            )
        )
    return markdown(_HEADINGS, rows)


def markdown(headings: Sequence[str], body: Iterable[Sequence[str]]) -> str:
    rows = [headings, *body]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 1 else f"{value:.3f}"


def milliseconds(seconds: float) -> str:
    return f"{number(1000 * seconds)} ms"


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.median(known) if known else None
