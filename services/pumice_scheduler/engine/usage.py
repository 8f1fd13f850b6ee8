"""What the namespaces have used lately. It leaves the engine as a decision, and comes back to the next as an update."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pumice_scheduler.engine.resources import Resources


@dataclass(frozen=True, slots=True)
class UsageRecord:
    time: float = 0.0
    used: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """By namespace, the heaviest user first: amounts times seconds, as they had decayed by `time`."""
    held: Mapping[str, Resources] = field(default_factory=dict)
    """What those of them that had pods on nodes held at `time`."""
