"""What a search for a domain is told, and what it tells the search for nodes."""

from dataclasses import dataclass

from pumice_scheduler.engine.nodes import Mask


@dataclass(frozen=True, slots=True)
class DomainSearch:
    most_for_eviction: int = 8
    """How many domains of each tier a search for victims tries."""


@dataclass(frozen=True, eq=False, slots=True)
class Zone:
    """The nodes that a pod may go to."""

    rows: Mask
    now: bool = False
    """Whether only room that is free now counts."""
