"""`pumice dashboard`."""

from pathlib import Path

import click

from pumice_cli.commands.cluster_options import ClusterOptions, cluster_options, namespace_name

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.option(
    "-n",
    "--namespace",
    metavar="NAME",
    callback=namespace_name,
    help="Where to look if you may not look everywhere. Else the one that the context names.",
)
@click.option("--address", metavar="HOST", default="127.0.0.1", show_default=True, help="Where to listen.")
@click.option(
    "-p", "--port", type=click.IntRange(0, 65535), metavar="PORT", default=8080, show_default=True, help="0 picks one."
)
@click.option("--read-only", is_flag=True, help="Offer no action, and refuse every change.")
@click.option(
    "--sign-in", is_flag=True, help="Ask each visitor for a token, and act as them. Any address but loopback needs it."
)
@click.option("--allowed-host", "hosts", metavar="NAME", multiple=True, help="A host name to answer to. Repeatable.")
@click.option("--tls-cert-file", type=_FILE, help="Serve HTTPS with this certificate.")
@click.option("--tls-private-key-file", type=_FILE, help="The certificate's key.")
@cluster_options
def dashboard(
    namespace: str | None,
    address: str,
    port: int,
    read_only: bool,
    sign_in: bool,
    hosts: tuple[str, ...],
    tls_cert_file: Path | None,
    tls_private_key_file: Path | None,
    cluster: ClusterOptions,
) -> None:
    """Serve the web dashboard from this machine, until Ctrl-C.

    It shows and changes what your kubeconfig may. So can anyone else who uses this machine, unless you add --sign-in.
    """
    from pumice_cli.dashboard import run_dashboard, settings_for

    settings = settings_for(address, port, hosts, tls_cert_file, tls_private_key_file, sign_in, read_only)
    run_dashboard(cluster, namespace, settings)
