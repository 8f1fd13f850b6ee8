"""What a job costs its queue."""

from typing import NamedTuple

from pumice_scheduler.engine.resources import Resources


class Charge(NamedTuple):
    """What a job adds to its queue's sums."""

    committed: Resources
    request: Resources
    inqueue: Resources
    claimed: Resources


NO_CHARGE = Charge({}, {}, {}, {})
