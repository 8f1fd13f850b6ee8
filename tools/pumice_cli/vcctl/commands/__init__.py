"""The command tree of `vcctl`. A command imports what it needs when it runs."""

import platform

import click

from pumice import __version__
from pumice_cli.commands.completion import completion_of
from pumice_cli.vcctl.commands.flows import jobflow, jobtemplate
from pumice_cli.vcctl.commands.frame import SETTINGS, Noun
from pumice_cli.vcctl.commands.jobs import job, pod
from pumice_cli.vcctl.commands.queues import queue

_GO_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


@click.command()
def version() -> None:
    """Print the version."""
    machine = platform.machine().lower()
    click.echo(
        "API Version: v1alpha1\n"
        f"Version: v{__version__} (Pumice)\n"
        "Git SHA: Not provided.\n"
        "Built At: Not provided.\n"
        f"Go Version: none (Python {platform.python_version()})\n"
        f"Go OS/Arch: {platform.system().lower()}/{_GO_ARCHITECTURES.get(machine, machine)}"
    )


@click.command("help")
@click.argument("command", nargs=-1)
def show_help(command: tuple[str, ...]) -> None:
    """Describe a command."""
    vcctl.main([*command, "--help"], "vcctl")


_COMMANDS = [job, queue, pod, jobflow, jobtemplate, version, show_help, completion_of("vcctl")]


@click.group(cls=Noun, commands=_COMMANDS, context_settings=SETTINGS)
def vcctl() -> None:
    """Volcano's command line, for the scripts that use it. `pumice` says more about why jobs wait."""
