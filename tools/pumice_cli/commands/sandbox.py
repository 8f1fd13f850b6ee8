"""`pumice sandbox`."""

import os
import shlex
from dataclasses import replace

import click

from pumice_cli.commands.node_options import configuration_option, node_options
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
@configuration_option
@click.option("--bare", is_flag=True, help="Run kube-scheduler and nothing of Pumice.")
@click.option("--exec", "run_commands", is_flag=True, help="Really run containers' commands, on this machine.")
def up(options: SandboxOptions, scheduler_conf: str | None, bare: bool, run_commands: bool) -> None:
    """Start the sandbox and leave it running in the background."""
    from pumice_cli.terminal import own_command, showing_progress
    from pumice_sandbox.containers.bubblewrap import find_bubblewrap
    from pumice_sandbox.programs import find_programs

    if bare and (scheduler_conf or options.switches):
        raise click.UsageError("--scheduler-conf and --switches need Pumice, which --bare leaves out.")
    options = replace(options, scheduler_conf=scheduler_conf)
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
@node_options
def nodes(options: SandboxOptions) -> None:
    """Print the Nodes and HyperNodes of such a sandbox, and start nothing.

    \b
      pumice sandbox nodes --nodes 64 --switches 8,4 > cluster.yaml
      pumice simulate -f cluster.yaml jobs.yaml
    """
    from pumice_cli.listings.snapshot import readable_form
    from pumice_cli.output import print_data
    from pumice_sandbox.nodes import numbered_nodes
    from pumice_sandbox.switches import switch_tree

    machines = numbered_nodes(options.nodes, options.shape)
    listed = {"apiVersion": "v1", "kind": "List", "items": machines + switch_tree(machines, options.switches)}
    print_data(listed, readable_form(listed))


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
