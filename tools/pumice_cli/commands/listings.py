"""`pumice jobs`, `queues`, `clusters`, `topology` and `snapshot`."""

import click

from pumice_cli.commands.cluster_options import (
    ClusterOptions,
    all_namespaces_option,
    cluster_options,
    namespace_option,
    output_option,
    snapshot_path,
)
from pumice_cli.commands.completers import complete_jobs, complete_queues


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1, shell_complete=complete_jobs)
@namespace_option
@all_namespaces_option
@click.option("-q", "--queue", metavar="NAME", shell_complete=complete_queues, help="Only the jobs of this queue.")
@click.option("--waiting", is_flag=True, help="Only the jobs that wait.")
@output_option
@cluster_options
def jobs(
    names: tuple[str, ...],
    namespace: str | None,
    all_namespaces: bool,
    queue: str | None,
    waiting: bool,
    output: str,
    cluster: ClusterOptions,
) -> None:
    """List jobs, with each waiting job's place in line and reason.

    Other workloads, such as Spark's or a Deployment's, are listed by their PodGroups. Those that wait come last, in
    the order in which their queues try them.
    """
    import asyncio

    from pumice_cli.listings.jobs import Choice, list_jobs

    choice = Choice({name.rpartition("/")[2] for name in names}, queue, waiting)
    asyncio.run(list_jobs(cluster, "" if all_namespaces else namespace or None, choice, output))


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1, shell_complete=complete_queues)
@output_option
@cluster_options
def queues(names: tuple[str, ...], output: str, cluster: ClusterOptions) -> None:
    """Show the tree of queues, with what each uses and may use.

    With names, only those queues and their descendants. What a queue uses includes its descendants.
    """
    import asyncio

    from pumice_cli.listings.queues import list_queues

    asyncio.run(list_queues(cluster, names, output))


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@output_option
@cluster_options
def clusters(names: tuple[str, ...], output: str, cluster: ClusterOptions) -> None:
    """List the member clusters, with their jobs and free room.

    These are the clusters to which this one dispatches jobs, as its dispatcher last saw them.
    """
    import asyncio

    from pumice_cli.listings.clusters import list_clusters

    asyncio.run(list_clusters(cluster, names, output))


@click.command()
@click.argument("names", metavar="[HYPERNODE]...", nargs=-1)
@click.option("--nodes", "with_nodes", is_flag=True, help="Give each node a line too.")
@click.option("--depth", metavar="N", type=click.IntRange(min=0), help="Only this many levels beneath the first line.")
@click.option(
    "-f",
    "--snapshot",
    "paths",
    metavar="FILE",
    multiple=True,
    type=snapshot_path,
    help="A snapshot or manifests, in place of the cluster. Repeatable.",
)
@namespace_option
@output_option
@cluster_options
def topology(
    names: tuple[str, ...],
    with_nodes: bool,
    depth: int | None,
    paths: tuple[str, ...],
    namespace: str | None,
    output: str,
    cluster: ClusterOptions,
) -> None:
    """Draw the tree of switches, with its free GPUs and its jobs.

    With names, only those HyperNodes and what is beneath them. A job is listed at the lowest switch that has all its
    pods. The namespace matters only if you may not list pods in all of them.
    """
    import asyncio
    import sys

    from pumice_cli.listings.topology import Choice, show_topology

    choice = Choice(names, sys.maxsize if depth is None else depth, with_nodes)
    asyncio.run(show_topology(cluster, namespace, paths, choice, output))


@click.command()
@click.option("-o", "--output", type=click.Choice(["yaml", "json"]), help="Else YAML, or JSON for a large cluster.")
@cluster_options
def snapshot(output: str | None, cluster: ClusterOptions) -> None:
    """Print a copy of the cluster, for `pumice simulate`.

    It holds what bears on scheduling, with the configuration in force. It holds no Secret, no ConfigMap but those of
    shared devices, no environment value, command or argument, and only the annotations that schedulers read.
    """
    import asyncio

    from pumice_cli.listings.snapshot import print_snapshot

    asyncio.run(print_snapshot(cluster, output))
