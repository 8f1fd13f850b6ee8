"""Sets the stage, plays a script on it, and clears it."""

from contextlib import ExitStack
from pathlib import Path

from pumice_cli.demo.own import play_own
from pumice_cli.demo.stage import Stage
from pumice_cli.demo.tour import play_tour
from pumice_cli.terminal import log_errors_only, make_console, own_command, showing_progress
from pumice_insight.manifests import Manifest
from pumice_sandbox.options import SandboxOptions
from pumice_sandbox.programs import find_programs
from pumice_sandbox.sandbox import open_sandbox
from pumice_sandbox.tasks import run_until_signal


def run_show(manifests: list[Manifest], options: SandboxOptions, timeout: float) -> None:
    """Without manifests, play the tour. Raises CommandError unless all that the script expects was seen."""
    log_errors_only()
    console = make_console()
    with ExitStack() as starting:
        progress = starting.enter_context(showing_progress())

        async def play(programs: Path) -> None:
            async with open_sandbox(programs, options, progress) as sandbox:
                starting.close()
                async with Stage(sandbox, console, timeout).open() as stage:
                    await (play_own(stage, manifests) if manifests else play_tour(stage))

        run_until_signal(play(find_programs(progress)))
    console.print(f"\nThe cluster is gone again. To get one that stays: {own_command()} sandbox up", soft_wrap=True)
