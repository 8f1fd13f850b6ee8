"""Progress on standard error: a bar on a terminal, and a few lines anywhere else. A short run shows none."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console

from pumice_cli.terminal import make_console

_QUIET_SECONDS = 2.0
_LONGEST_SILENCE_SECONDS = 30.0
_LINES = 5

OnProgress = Callable[[int, int], None]


class ProgressLines:
    """A line for each fifth of the work, and one whenever it has long been silent."""

    def __init__(self, console: Console, title: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._console, self._title, self._clock = console, title, clock
        self._began = self._spoke = clock()
        self._step = -1

    def __call__(self, done: int, total: int) -> None:
        now, step = self._clock(), _LINES * done // max(total, 1)
        is_due = step > self._step or now - self._spoke >= _LONGEST_SILENCE_SECONDS
        if is_due and now - self._began >= _QUIET_SECONDS:
            self._step, self._spoke = max(step, self._step), now
            self._console.print(f"{self._title}: {done / max(total, 1):.0%}", soft_wrap=True)


@contextmanager
def progress_of(title: str) -> Iterator[OnProgress]:
    console = make_console(stderr=True)
    if not console.is_terminal:
        yield ProgressLines(console, title)
        return
    with rich.progress.Progress(
        rich.progress.SpinnerColumn(),
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
