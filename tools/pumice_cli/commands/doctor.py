"""`pumice doctor`."""

import sys
from urllib.parse import urlsplit

import click

from pumice_cli.commands.cluster_options import ClusterOptions, cluster_options, namespace_name


def _urls(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> list[str]:
    urls = []
    for text in texts:
        try:
            url = urlsplit(text if "://" in text else f"http://{text}")
            usable = url.scheme in ("http", "https") and url.hostname and url.port != 0 and "@" not in url.netloc
        except ValueError:
            usable = False
        if not usable or url.query:  # the text is not repeated, since it may hold a password
            raise click.BadParameter("it must have the form [http[s]://]HOST:PORT[/PATH]")
        urls.append(url._replace(path=url.path.rstrip("/") or "/readyz", fragment="").geturl())
    return urls


@click.command()
@click.option(
    "-n",
    "--namespace",
    metavar="NAME",
    callback=namespace_name,
    help="Where Pumice is installed. Else it is looked for.",
)
@click.option(
    "--readyz",
    "urls",
    metavar="URL",
    multiple=True,
    callback=_urls,
    help="The health address of a service that runs outside the cluster. Repeatable.",
)
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text", show_default=True)
@cluster_options
def doctor(namespace: str | None, urls: list[str], output: str, cluster: ClusterOptions) -> None:
    """Check an installation, and print each fault with its remedy.

    It checks the CRDs, the services and their leaders, rights and configuration, the webhook and its certificate,
    and that no second scheduler serves the same name. It changes nothing. The exit code is 1 if there is a fault.
    """
    from pumice_cli.doctor.visit import run_doctor

    sys.exit(run_doctor(cluster, namespace, urls, as_json=output == "json"))
