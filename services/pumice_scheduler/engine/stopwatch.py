"""Times the parts of a cycle for the metrics. No decision ever reads it."""

from time import perf_counter
from typing import Literal, NamedTuple

Part = Literal["cycle", "opening", "action", "plugin", "stage"]


class Lap(NamedTuple):
    part: Part
    name: str
    seconds: float


class Stopwatch:
    def __init__(self) -> None:
        self.laps: list[Lap] = []
        """Those of the latest cycle."""

    def note(self, part: Part, name: str, started: float) -> float:
        """Returns the time, for the next lap to start from."""
        now = perf_counter()
        self.laps.append(Lap(part, name, now - started))
        return now
