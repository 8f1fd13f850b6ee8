"""The options that describe simulated nodes."""

import functools
from collections.abc import Callable
from typing import Any

import click

from pumice.api.quantity import QuantityError, nanos
from pumice_sandbox.nodes import NodeShape
from pumice_sandbox.options import SandboxOptions

MAX_NODES = 100_000

Command = Callable[..., None]


def _quantity(_context: click.Context, _option: click.Parameter, text: str) -> str:
    try:
        if nanos(text) < 0:
            raise click.BadParameter(f"{text} is negative")
    except QuantityError as error:
        raise click.BadParameter(str(error)) from error
    return text


def _pairs(_context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    pairs = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not (name and equals):
            raise click.BadParameter(f"{text!r} is not of the form {option.metavar}")
        pairs[name] = value
    return pairs


def _devices(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    return {name: _quantity(context, option, count) for name, count in _pairs(context, option, texts).items()}


def node_options(command: Command) -> Command:
    """Add the options, and pass them to the command as one argument, `options`."""
    option = functools.partial(click.option, show_default=True)

    @option("--nodes", type=click.IntRange(0, MAX_NODES), default=SandboxOptions.nodes, help="Simulated nodes.")
    @option("--cpu", metavar="QUANTITY", default=NodeShape.cpu, callback=_quantity, help="CPUs of each node.")
    @option("--memory", metavar="QUANTITY", default=NodeShape.memory, callback=_quantity, help="Memory of each node.")
    @option("--gpus", type=click.IntRange(0, 1024), default=NodeShape.gpus, help="nvidia.com/gpu of each node.")
    @option("--device", metavar="NAME=COUNT", multiple=True, callback=_devices, help="Another resource. Repeatable.")
    @option("--label", metavar="KEY=VALUE", multiple=True, callback=_pairs, help="A label of each node. Repeatable.")
    @functools.wraps(command)
    def with_options(
        nodes: int, cpu: str, memory: str, gpus: int, device: dict[str, str], label: dict[str, str], **others: Any
    ) -> None:
        command(options=SandboxOptions(nodes, NodeShape(cpu, memory, gpus, device, label)), **others)

    return with_options
