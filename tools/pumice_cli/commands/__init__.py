"""The command tree. A command imports what it needs when it runs, so that `--help` answers at once."""

import click

from pumice import __version__
from pumice_cli.commands.cluster_options import ClusterOptions, cluster_options, namespace_option
from pumice_cli.commands.completion import completion
from pumice_cli.commands.control import cancel, resume, suspend, wait
from pumice_cli.commands.dashboard import dashboard
from pumice_cli.commands.demo import demo
from pumice_cli.commands.doctor import doctor
from pumice_cli.commands.explain import explain
from pumice_cli.commands.files import apply, validate
from pumice_cli.commands.listings import clusters, jobs, queues, snapshot, topology
from pumice_cli.commands.root import Root
from pumice_cli.commands.sandbox import sandbox
from pumice_cli.commands.simulate import simulate

_COMMANDS = [
    apply,
    cancel,
    clusters,
    completion,
    dashboard,
    demo,
    doctor,
    explain,
    jobs,
    queues,
    resume,
    sandbox,
    simulate,
    snapshot,
    suspend,
    topology,
    validate,
    wait,
]


@click.group(cls=Root, commands=_COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@namespace_option
@cluster_options
@click.version_option(__version__, prog_name="pumice")
def pumice(namespace: str | None, cluster: ClusterOptions) -> None:
    """Pumice, a batch scheduler for Kubernetes. Start with `pumice demo`.

    A command's options may stand before or after its name.
    """
