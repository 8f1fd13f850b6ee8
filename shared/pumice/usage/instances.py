"""Tells which node a series is about, from its `instance` label."""

from collections import Counter
from collections.abc import Iterable, Iterator

from pumice.usage.readings import Addresses


def by_node(series: Iterable[tuple[str, float]], nodes: Addresses) -> dict[str, float]:
    """An instance is a node's name or else one of its addresses, with or without a port.

    The closest spelling counts, and of several that are as close, the highest figure.
    """
    claims = Counter(address for addresses in nodes.values() for address in set(addresses))
    owners = {address: name for name, addresses in nodes.items() for address in addresses if claims[address] == 1}

    def readings() -> Iterator[tuple[int, float, str]]:
        for instance, figure in series:
            host = _without_port(instance)
            if instance in nodes:
                yield 2, figure, instance
            elif host in nodes:
                yield 1, figure, host
            elif owner := owners.get(instance) or owners.get(host):
                yield 0, figure, owner

    return {name: figure for _, figure, name in sorted(readings())}


def _without_port(instance: str) -> str:
    host, _, port = instance.rpartition(":")
    is_bare_ipv6 = ":" in host and not host.startswith("[")
    return host.strip("[]") if host and port.isdecimal() and not is_bare_ipv6 else instance
