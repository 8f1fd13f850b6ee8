"""The loopback addresses of one sandbox's Services and pods. No two sandboxes on a machine share any."""

import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import IPv4Network
from typing import NamedTuple

from pumice_sandbox.errors import SandboxError

_BLOCKS: list[int] = [*range(96, 128), *range(16, 96)]  # the second byte of Services' addresses


class Networks(NamedTuple):
    services: IPv4Network
    pods: IPv4Network


@contextmanager
def reserved_networks() -> Iterator[Networks]:
    with socket.socket(socket.AF_UNIX) as holder:
        # Elsewhere there are no such names, but no commands run either, so nothing listens on these addresses.
        block = _take_block(holder) if sys.platform == "linux" else _BLOCKS[0]
        yield Networks(IPv4Network(f"127.{block}.0.0/16"), IPv4Network(f"127.{128 + block}.0.0/16"))


def reserve(holder: socket.socket, what: str) -> bool:
    """A reservation is a name among Linux's abstract sockets: all users see it, and it goes when its holder dies."""
    try:
        holder.bind(f"\0pumice-sandbox-{what}")
    except OSError:
        return False
    return True


def _take_block(holder: socket.socket) -> int:
    for block in _BLOCKS:
        if reserve(holder, f"addresses-{block}"):
            return block
    raise SandboxError(f"No loopback addresses are left: a machine has room for {len(_BLOCKS)} sandboxes.")
