"""The HTML report: one file without scripts, which loads nothing."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from pumice import __version__
from pumice_cli.simulate import plots
from pumice_cli.simulate.configurations import Candidate
from pumice_cli.simulate.summary import summary
from pumice_cli.simulate.tables import Tables
from pumice_cli.simulate.timeline import MOST_JOBS, timeline
from pumice_cli.simulate.wording import scope
from pumice_scheduler.engine.configuration import parse_configuration
from pumice_simulator.report.figures import Comparison

_MOST_ROWS = 40


def render_page(
    comparison: Comparison, sources: Sequence[str], tried: Sequence[Candidate], warnings: Sequence[str]
) -> str:
    environment = Environment(
        loader=PackageLoader("pumice_cli.simulate"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["pc"] = lambda number: f"{round(number, 2):g}%"
    window = plots.drawn_window(comparison)
    environment.globals |= {"runs": comparison.runs, "run_style": plots.run_style, "ticks": plots.time_ticks(window)}
    return environment.get_template("report.html").render(
        version=__version__,
        scope=scope(comparison),
        is_instant=not comparison.window.length,
        sources=sources,
        warnings=warnings,
        # Names only: the arguments of a plugin may hold a credential, and a report is passed around.
        configurations=[parse_configuration(each.profile.configuration) for each in tried],
        summary=summary(comparison),
        tables=Tables(comparison, _MOST_ROWS),
        utilisation=plots.utilisation_plots(comparison, window),
        waiting=plots.waiting_plot(comparison, window),
        shares=plots.share_plots(comparison, window),
        most_queues=plots.MOST_QUEUES,
        histogram=plots.wait_histogram(comparison),
        timeline=timeline(comparison, window),
        most_jobs=MOST_JOBS,
    )
