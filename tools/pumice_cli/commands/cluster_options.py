"""The options with which a command finds its cluster. They are spelt as kubectl's."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click

from pumice.api.duration import parse_duration
from pumice_cli.commands.completers import complete_namespaces

_LONGEST_TIMEOUT_SECONDS = 3600
_NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")

Command = Callable[..., None]


@dataclass(frozen=True)
class ClusterOptions:
    kubeconfig: str | None = None
    context: str | None = None
    request_timeout: float = 5.0
    master: str | None = None
    """An address in place of the kubeconfig's."""


def _seconds(_context: click.Context, _option: click.Parameter, text: str) -> float:
    try:
        seconds = parse_duration(f"{text}s" if text.isdecimal() else text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error
    if not 0 < seconds <= _LONGEST_TIMEOUT_SECONDS:
        raise click.BadParameter("it must be more than 0 and at most 1h")
    return seconds


def cluster_options(command: Command) -> Command:
    """Add the options, and pass them to the command as one argument, `cluster`."""

    @click.option(
        "--kubeconfig",
        metavar="FILE",
        type=click.Path(readable=False),
        help="Else $KUBECONFIG, the pod's account, or ~/.kube/config.",
    )
    @click.option("--context", metavar="NAME", help="The kubeconfig's context to use, in place of the current one.")
    @click.option(
        "--request-timeout",
        metavar="DURATION",
        default=f"{ClusterOptions.request_timeout:g}s",
        show_default=True,
        callback=_seconds,
        help="How long to wait for any one answer.",
    )
    @functools.wraps(command)
    def with_options(kubeconfig: str | None, context: str | None, request_timeout: float, **others: Any) -> None:
        command(cluster=ClusterOptions(kubeconfig, context, request_timeout), **others)

    return with_options


def namespace_name(_context: click.Context, _option: click.Parameter, name: str | None) -> str | None:
    if name and not _NAMESPACE.fullmatch(name):
        raise click.BadParameter(f"{name!r} cannot be the name of a namespace")
    return name


namespace_option = click.option(
    "-n",
    "--namespace",
    metavar="NAME",
    callback=namespace_name,
    shell_complete=complete_namespaces,
    help="The namespace, in place of the context's.",
)
snapshot_path = click.Path(allow_dash=True)
all_namespaces_option = click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace.")
output_option = click.option(
    "-o", "--output", type=click.Choice(["text", "json", "yaml"]), default="text", show_default=True
)
