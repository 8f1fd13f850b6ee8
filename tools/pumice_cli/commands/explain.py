"""`pumice explain`."""

import click

from pumice_cli.commands.cluster_options import (
    ClusterOptions,
    cluster_options,
    namespace_option,
    output_option,
    snapshot_path,
)
from pumice_cli.commands.completers import complete_jobs


@click.command()
@click.argument("words", metavar="[NAME]", nargs=-1, shell_complete=complete_jobs)
@click.option(
    "-f",
    "--filename",
    "paths",
    metavar="FILE",
    multiple=True,
    type=click.Path(allow_dash=True),
    help="Manifests for a dry run: a file, a folder, or - for standard input. Repeatable.",
)
@click.option("--snapshot", metavar="FILE", type=snapshot_path, help="From `pumice snapshot`, in place of the cluster.")
@namespace_option
@output_option
@cluster_options
def explain(
    words: tuple[str, ...],
    paths: tuple[str, ...],
    snapshot: str | None,
    namespace: str | None,
    output: str,
    cluster: ClusterOptions,
) -> None:
    """Say why a job waits, what would start it, and when it should start.

    NAME is a job, a PodGroup, a pod or a HyperJob; write job/NAME, pg/NAME, pod/NAME or hyperjob/NAME to say which.
    With -f it is a dry run of what the files hold: would it start now, where, and whom would it evict? Neither changes
    the cluster.
    """
    if bool(words) == bool(paths) or len(words) > 2:
        raise click.UsageError("give either one NAME or -f FILE")
    from pumice_cli import explaining

    source = explaining.Source(cluster, snapshot)
    if paths:
        explaining.explain_files(source, namespace, paths, output)
    else:
        explaining.explain_name(source, namespace, "/".join(words), output)
