"""The command tree. A command imports what it needs when it runs, so that `--help` answers at once."""

import sys
from typing import Any

import click

from pumice import __version__
from pumice_cli.commands.dashboard import dashboard
from pumice_cli.commands.demo import demo
from pumice_cli.commands.doctor import doctor
from pumice_cli.commands.listings import jobs, queues, snapshot
from pumice_cli.commands.sandbox import sandbox
from pumice_cli.errors import CommandError
from pumice_insight.errors import Refused
from pumice_sandbox.errors import Interrupted, SandboxError


class _Root(click.Group):
    """Turns the faults that a user can act on into a message on standard error and an exit code."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (CommandError, Refused, SandboxError) as error:
            raise click.ClickException(str(error)) from error
        except (Interrupted, KeyboardInterrupt) as interruption:
            click.echo("Interrupted.", err=True)
            sys.exit(interruption.exit_code if isinstance(interruption, Interrupted) else 130)


_COMMANDS = [
    dashboard,
    demo,
    doctor,
    jobs,
    queues,
    sandbox,
    snapshot,
]


@click.group(cls=_Root, commands=_COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="pumice")
def pumice() -> None:
    """Pumice, a batch scheduler for Kubernetes. Start with `pumice demo`."""
