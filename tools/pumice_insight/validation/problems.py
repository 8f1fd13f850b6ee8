"""What validation finds."""

from dataclasses import dataclass, field
from typing import Literal

Severity = Literal["error", "warning"]


@dataclass(frozen=True)
class Problem:
    file: str
    line: int | None
    severity: Severity
    field: str
    message: str
    object: str = ""
    """Such as Job/train."""

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return ": ".join(filter(None, (place, self.severity, self.field, self.message)))


@dataclass
class Validation:
    problems: list[Problem] = field(default_factory=list)
    objects: int = 0
    configurations: int = 0
    unchecked: set[str] = field(default_factory=set)
    """The kinds of which only a cluster has the schema."""
    presumed: list[str] = field(default_factory=list)
    """What the objects refer to, and the files do not hold."""

    def count(self, severity: Severity) -> int:
        return sum(problem.severity == severity for problem in self.problems)
