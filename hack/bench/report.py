"""The results as Markdown tables."""

import statistics
from collections.abc import Mapping, Sequence

from hack.bench import descheduling, topology
from hack.bench.arena import Contestant
from hack.bench.victims import Case, Timing
from hack.bench.workloads import WORKLOADS

Run = Mapping[str, float]
"""A workload's `figure` and, where a scheduler ran, its `cpu_seconds` and `peak_mib`."""

_HEADINGS = ("Workload", "System", "Median", "Range", "Pumice / this", "Scheduler CPU", "Peak memory")
_VICTIM_HEADINGS = ("Action", "Claimant's pods", "Held by", "Choosing", "Placing", "Ratio", "Evicted", "Jobs broken")


def table(results: Mapping[tuple[str, Contestant], Sequence[Run]]) -> str:
    rows = [_HEADINGS]
    for (name, contestant), runs in results.items():
        figures = [run["figure"] for run in runs]
        median = statistics.median(figures)
        ours = _median(results.get((name, Contestant.PUMICE), ()), "figure")
        cpu, memory = _median(runs, "cpu_seconds"), _median(runs, "peak_mib")
        comparable = ours is not None and median > 0 and contestant is not Contestant.PUMICE
        rows.append(
            (
                name,
                contestant,
                f"{number(median)} {WORKLOADS[name].unit}",
                f"{number(min(figures))} to {number(max(figures))}" if len(figures) > 1 else "",
                f"{ours / median:.2f}" if comparable else "",
                "" if cpu is None else f"{cpu:.1f} s",
                "" if memory is None else f"{memory:.0f} MiB",
            )
        )
    return _markdown(rows)


def victims_table(results: Mapping[Case, Timing]) -> str:
    rows = [
        (
            case.action,
            f"{case.gpus} GPU{'s' * (case.gpus > 1)}",
            case.tenants,
            f"{number(1000 * timing.choosing)} ms",
            f"{number(1000 * timing.placing)} ms",
            f"{timing.choosing / timing.placing:.1f}",
            f"{timing.evicted:,}",
            f"{timing.broken:,}",
        )
        for case, timing in results.items()
    ]
    return _markdown([_VICTIM_HEADINGS, *rows])


def topology_table(results: Mapping[str, topology.Timing]) -> str:
    rows = [
        (name, f"{number(1000 * timed)} ms", f"{number(1000 * without)} ms", f"{timed / without:.1f}", f"{racks:,}")
        for name, (timed, without, racks) in results.items()
    ]
    return _markdown([("Topology", "Placing", "Without it", "Ratio", "Racks spanned"), *rows])


def descheduler_table(results: Mapping[str, descheduling.Timing]) -> str:
    rows = [
        (name, f"{number(1000 * seconds)} ms", f"{number(1000 * stall)} ms", f"{moves:,}")
        for name, (seconds, stall, moves) in results.items()
    ]
    return _markdown([("Case", "Deciding", "Longest stall", "Moves"), *rows])


def dashboard_table(results: Mapping[str, tuple[float, float]], few: int, many: int) -> str:
    rows = [
        (page, f"{number(1000 * short)} ms", f"{number(1000 * long)} ms", f"{long / short:.2f}")
        for page, (short, long) in results.items()
    ]
    return _markdown([("Page", f"{few:,} jobs", f"{many:,} jobs", "Ratio"), *rows])


def _markdown(rows: list[tuple[str, ...]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, tuple("-" * width for width in widths))
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 1 else f"{value:.3f}"


def _median(runs: Sequence[Run], name: str) -> float | None:
    values = [run[name] for run in runs if name in run]
    return statistics.median(values) if values else None
