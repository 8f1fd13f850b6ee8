"""What a job costs its queue."""

from enum import IntEnum, auto
from typing import NamedTuple

from pumice_scheduler.engine.resources import Resources


class Hold(IntEnum):
    """Whether an admitted job has its `minResources` set aside and, if not, why. It starts only once it has."""

    PRESUMED = auto()
    """It was admitted before this process saw it. It is charged until the vote has been taken again."""
    HELD = auto()
    AWAITED = auto()
    """It has to win the vote again."""
    MISFIT = auto()
    """Its pods would not fit even if the nodes were empty."""
    SURPLUS = auto()
    """A misfit that its queue could not take if there were nodes for it and for the misfits ahead of it."""
    LAPSED = auto()
    """It has been without its pods for too long."""


class Charge(NamedTuple):
    """What a job adds to its queue's sums."""

    committed: Resources
    request: Resources
    inqueue: Resources
    claimed: Resources


NO_CHARGE = Charge({}, {}, {}, {})
