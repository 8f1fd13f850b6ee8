"""`pumice simulate`."""

import re
from pathlib import Path

import click

from pumice.api.duration import parse_duration
from pumice_cli.commands.cluster_options import output_option

_DAYS = re.compile(r"(\d{1,5})d(.*)", re.ASCII)
_DAY_SECONDS = 86400


def _seconds(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    days = _DAYS.fullmatch(text)
    rest = (days[2] or "0") if days else text
    try:
        seconds = parse_duration(f"{text}s" if text.isdecimal() else rest)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error
    if seconds < 0:
        raise click.BadParameter("it cannot be negative")
    return seconds + (int(days[1]) * _DAY_SECONDS if days else 0)


@click.command()
@click.option(
    "-f",
    "--filename",
    "paths",
    metavar="PATH...",
    multiple=True,
    required=True,
    help="Nodes, queues and work, or a snapshot: files, folders, or - for standard input. Repeatable.",
)
@click.argument("more_paths", metavar="", nargs=-1)
@click.option(
    "--scheduler-conf",
    "configurations",
    metavar="FILE",
    multiple=True,
    help="A scheduler configuration, or a ConfigMap that holds one. Repeat it to compare. "
    "Else the snapshot's, or the default; the word `current` stands for that.",
)
@click.option("--until", metavar="DURATION", callback=_seconds, help="Stop this long after the start: 90m, 12h, 7d.")
@click.option("--from-scratch", is_flag=True, help="Place the pods that are already on nodes anew.")
@click.option(
    "--html",
    metavar="FILE",
    type=click.Path(dir_okay=False, writable=True, readable=False, path_type=Path),
    help="Also write a report with a timeline and plots.",
)
@output_option
def simulate(
    paths: tuple[str, ...],
    more_paths: tuple[str, ...],
    configurations: tuple[str, ...],
    until: float | None,
    from_scratch: bool,
    html: Path | None,
    output: str,
) -> None:
    """Run the scheduler on manifests or a snapshot, in virtual time.

    It needs no cluster. An object arrives at its creationTimestamp, or at the start if it has none. A pod runs for
    as long as its annotation pumice.io/simulated-run-time says, or else for ever. The result is waits, utilisation,
    fairness and evictions, for each configuration.

    \b
      pumice snapshot > cluster.yaml
      pumice simulate -f cluster.yaml new-jobs.yaml --html report.html \\
          --scheduler-conf current --scheduler-conf proposed.conf
    """
    from pumice_cli.simulate.run import Experiment, run_and_report

    run_and_report(Experiment(paths + more_paths, configurations, until, from_scratch), output, html)
