"""What a source of node usage has measured."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple


class Load(NamedTuple):
    percent: Mapping[str, float]
    """Of the node's capacity, for cpu and memory."""
    time: float


@dataclass(frozen=True, slots=True)
class LoadSamples:
    """What one poll has found. A node that it leaves out keeps its sample until that expires."""

    by_node: Mapping[str, Load] | None
    """None once there is no source, which drops all samples."""
