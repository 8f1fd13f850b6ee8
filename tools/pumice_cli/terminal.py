"""Output that moves and has colour on a terminal, and is plain lines anywhere else."""

import logging
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
import structlog
from rich.console import Console
from rich.table import Column

from pumice_sandbox.progress import Progress

_PIPE_WIDTH = 120


def make_console(*, stderr: bool = False) -> Console:
    """Markup is off, so that brackets in a user's names and in messages stay text."""
    terminal = (sys.stderr if stderr else sys.stdout).isatty()
    width = None if terminal else _PIPE_WIDTH
    return Console(stderr=stderr, force_terminal=terminal, width=width, markup=False, emoji=False, highlight=False)


def own_command() -> str:
    """What the user types to run us again. After `make demo`, for one, we are not on the PATH."""
    return "pumice" if shutil.which("pumice") == sys.argv[0] else shlex.quote(sys.argv[0])


def log_errors_only() -> None:
    """Keep the routine logging of the libraries that a command borrows from the services out of its output."""
    structlog.configure(
        # The default would print every local variable of a traceback, and some hold the values of Secrets.
        processors=[structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback)],
        wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR),
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )


class _Lines(Progress):
    def __init__(self, console: Console) -> None:
        self._console = console
        self._quarters = 0

    def step(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)

    def downloaded(self, done: int, total: int) -> None:
        if (quarters := 4 * done // max(total, 1)) > self._quarters:
            self._quarters = quarters
            self._console.print(f"  {done / 1e6:.0f} of {total / 1e6:.0f} MB")


class _Spinners(Progress):
    def __init__(self, display: rich.progress.Progress) -> None:
        self._display = display

    def step(self, text: str) -> None:
        self.finish_step()
        self._display.add_task(text, total=1, amount="")

    def downloaded(self, done: int, total: int) -> None:
        self._display.update(self._display.task_ids[-1], amount=f"{done / max(total, 1):.0%}")

    def finish_step(self) -> None:
        for task in self._display.task_ids[-1:]:
            self._display.update(task, completed=1, amount="")


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """Progress goes to standard error."""
    console = make_console(stderr=True)
    if not console.is_terminal:
        yield _Lines(console)
        return
    with rich.progress.Progress(
        rich.progress.SpinnerColumn(finished_text="[green]\N{CHECK MARK}", table_column=Column(no_wrap=True)),
        rich.progress.TextColumn("{task.description} {task.fields[amount]}", markup=False, table_column=Column()),
        console=console,
    ) as display:
        spinners = _Spinners(display)
        yield spinners
        spinners.finish_step()
