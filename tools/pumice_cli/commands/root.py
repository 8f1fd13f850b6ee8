"""What all of `pumice` has in common: how it lists its commands, and how it reports a fault."""

import sys
from typing import Any

import click

from pumice_cli.errors import complaint
from pumice_cli.go_flags import GoGroup
from pumice_sandbox.errors import Interrupted

_SECTIONS = {
    "Run jobs": ("apply", "validate", "wait", "suspend", "resume", "cancel"),
    "See what is going on": ("jobs", "queues", "clusters", "topology", "explain", "dashboard", "doctor"),
    "Try things out": ("demo", "sandbox", "simulate", "snapshot"),
}


class Root(GoGroup):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (Interrupted, KeyboardInterrupt) as interruption:
            click.echo("Interrupted.", err=True)
            sys.exit(interruption.exit_code if isinstance(interruption, Interrupted) else 130)
        except (click.ClickException, click.exceptions.Exit):
            raise  # `--help` ends so, and `complaint` would load part of the client
        except Exception as error:
            if (message := complaint(error)) is None:
                raise
            raise click.ClickException(message) from error

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        unlisted = {name: command for name, command in sorted(self.commands.items()) if not command.hidden}
        width = max(map(len, unlisted))
        for title, names in {**_SECTIONS, "Other commands": tuple(unlisted)}.items():
            commands = {name: unlisted.pop(name) for name in names if name in unlisted}
            if commands:
                with formatter.section(title):
                    formatter.write_dl(
                        [(name.ljust(width), command.get_short_help_str(200)) for name, command in commands.items()]
                    )
