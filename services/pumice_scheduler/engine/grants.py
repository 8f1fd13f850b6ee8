"""What a pod is given on its node beside amounts of resources: certain cards, CPUs or devices."""

from collections.abc import Mapping
from typing import NamedTuple


class Grant:
    """An immutable value. It stays with the pod through trials, and reaches the shell with the pod's bind."""

    __slots__ = ()

    def annotations(self, now: float) -> Mapping[str, str]:
        """What the pod gets together with its node."""
        return {}


Grants = tuple[Grant, ...]


class Granted(NamedTuple):
    """It outlasts the pod's place on the node, so that a victim who is put back has the same again."""

    node: str
    grants: Grants


NOTHING_GRANTED = Granted("", ())
