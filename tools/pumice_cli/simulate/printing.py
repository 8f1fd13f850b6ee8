"""A comparison in the terminal: the details first, so that the summary is what stays on the screen."""

from pumice_cli.simulate.summary import summary
from pumice_cli.simulate.tables import Tables
from pumice_cli.simulate.wording import scope
from pumice_cli.table import Cell, Styled, print_table
from pumice_cli.terminal import make_console
from pumice_simulator.report.figures import Comparison

_MOST_ROWS = 10


def print_comparison(comparison: Comparison) -> None:
    console = make_console()
    tables = Tables(comparison, _MOST_ROWS)
    details = (
        *(tables.waits_by_queue(), tables.waits_by_gang_size(), tables.utilisation()),
        *(tables.fairness(), tables.evictions(), tables.never_started()),
    )
    for table in details:
        if table.rows:
            console.print(table.title, style="bold cyan")
            print_table([header.upper() for header in table.headers], table.rows)
            if table.left_out:
                console.print(f"and {table.left_out:,} more, which -o json lists", style="dim")
            console.print()
    console.print(scope(comparison), style="bold cyan", soft_wrap=True)
    rows: list[list[Cell]] = [
        [
            Styled("" if index else heading, "bold"),
            line.label,
            *(Styled(text, "green" if best else "") for text, best in zip(line.texts, line.best, strict=True)),
        ]
        for heading, lines in summary(comparison).items()
        for index, line in enumerate(lines)
    ]
    print_table(["", "", *(run.name for run in comparison.runs)], rows)
