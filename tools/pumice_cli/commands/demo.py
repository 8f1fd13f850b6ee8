"""`pumice demo`."""

from dataclasses import replace

import click
from click.core import ParameterSource

from pumice_cli.commands.node_options import configuration_option, node_options
from pumice_sandbox.options import SandboxOptions

_OWN_RUN_SECONDS = 5.0


@click.command()
@click.option(
    "-f",
    "--filename",
    "paths",
    metavar="PATH",
    multiple=True,
    help="Run these manifests in place of the tour: a file, a folder, or - for standard input. Repeatable.",
)
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=click.IntRange(1, 10**6),
    default=45,
    show_default=True,
    help="How long to wait for your workloads, or for each step of the tour.",
)
@node_options
@configuration_option
def demo(paths: tuple[str, ...], timeout: int, options: SandboxOptions, scheduler_conf: str | None) -> None:
    """Watch gang jobs go through a real API server and all three services.

    It starts a sandbox of its own and removes it afterwards. Nodes are simulated, so no container runs.
    The node options apply with -f; Node objects among your manifests replace the default nodes.
    """
    from pumice_insight.manifests import read_manifests

    options = replace(options, scheduler_conf=scheduler_conf)
    if not paths and options != SandboxOptions():
        raise click.UsageError("The tour has a fixed cluster. The node options and --scheduler-conf need -f.")
    manifests = read_manifests(paths)
    if manifests:
        # They may name ServiceAccounts of the cluster that they come from, and no simulated pod uses a token.
        options = replace(options, default_run_time=_OWN_RUN_SECONDS, service_accounts=False)
    count_given = click.get_current_context().get_parameter_source("nodes") is not ParameterSource.DEFAULT
    if not count_given and any(manifest.kind == "Node" for manifest in manifests):
        if options.switches:
            raise click.UsageError("--switches covers only the sandbox's own nodes. Give --nodes, or write HyperNodes.")
        options = replace(options, nodes=0)

    from pumice_cli.demo.show import run_show

    run_show(manifests, options, timeout)
