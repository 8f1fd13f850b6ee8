"""`pumice sandbox`."""

import os
import shlex
from dataclasses import replace

import click

from pumice_cli.commands.node_options import node_options
from pumice_cli.errors import CommandError
from pumice_sandbox import background
from pumice_sandbox.options import SandboxOptions

_NEXT_STEPS = """\
The sandbox is running, with {nodes} and {scheduler}.{warning}

Point kubectl at it, in this shell only:
  eval "$({pumice} sandbox env)"
  kubectl get {kinds}

Stop it, and delete everything in it:
  {pumice} sandbox down

Logs are in {logs}"""
_EXEC_WARNING = """
Containers' commands run on this machine, as you and on its network. Apply only manifests that you trust."""


@click.group()
def sandbox() -> None:
    """A throwaway Kubernetes cluster on this machine, with simulated nodes."""


@sandbox.command()
@node_options
@click.option("--bare", is_flag=True, help="Run kube-scheduler and nothing of Pumice.")
@click.option("--exec", "run_commands", is_flag=True, help="Really run containers' commands, on this machine.")
def up(options: SandboxOptions, bare: bool, run_commands: bool) -> None:
    """Start the sandbox and leave it running in the background."""
    from pumice_cli.terminal import own_command, showing_progress
    from pumice_sandbox.containers.bubblewrap import find_bubblewrap
    from pumice_sandbox.programs import find_programs

    background.check_none_running()
    with showing_progress() as progress:
        options = replace(options, bare=bare, bubblewrap=str(find_bubblewrap(progress)) if run_commands else None)
        record = background.start(find_programs(progress), options, progress)
    click.echo(
        _NEXT_STEPS.format(
            nodes=f"{options.nodes} simulated node{'' if options.nodes == 1 else 's'}",
            scheduler="kube-scheduler" if bare else "Pumice",
            warning=_EXEC_WARNING if run_commands else "",
            kinds="nodes" if bare else "nodes,queues,vcjob",
            pumice=own_command(),
            logs=record.logs,
        )
    )


@sandbox.command()
def down() -> None:
    """Stop the sandbox and delete everything in it."""
    click.echo("The sandbox is stopped." if background.stop() else "No sandbox is running.")


@sandbox.command()
def env() -> None:
    """Print the KUBECONFIG and PATH that make kubectl work.

    Use it as: eval "$(pumice sandbox env)"
    """
    record = background.running()
    if record is None:
        raise CommandError("No sandbox is running. Start one with `pumice sandbox up`.")
    if not record.kubeconfig:
        raise CommandError("The sandbox is still starting.")
    others = [folder for folder in os.get_exec_path() if folder != record.programs]
    click.echo(f"export KUBECONFIG={shlex.quote(record.kubeconfig)}")
    click.echo(f"export PATH={shlex.quote(os.pathsep.join([record.programs, *others]))}")
