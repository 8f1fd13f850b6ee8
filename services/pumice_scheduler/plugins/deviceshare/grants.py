"""What the shell must know to bind a pod that has been given cards."""

from dataclasses import dataclass
from typing import NamedTuple

from pumice_scheduler.engine.grants import Grant


class NodeLock(NamedTuple):
    annotation: str
    released_by_node: bool
    """Otherwise the scheduler releases it straight after the bind."""


@dataclass(frozen=True, slots=True, kw_only=True)
class DeviceGrant(Grant):
    lock: NodeLock | None = None
    in_order: bool = False
    """Whether a node's pods must be bound in the order of the times in their annotations."""
    latest_time: int = 0
    """The latest of those times on the node's bound pods, in seconds. Another process may have written it."""
