"""What the checks find, and how consequences are folded under their causes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum


class Status(StrEnum):
    OK = "ok"
    NOT_CHECKED = "notChecked"
    WARNING = "warning"
    FAULT = "fault"


@dataclass(frozen=True)
class Finding:
    status: Status
    check: str
    message: str
    remedy: Sequence[str] = ()
    """Lines for a shell: commands, and advice as comments."""
    details: Sequence[str] = ()
    explains: Sequence[str] = ()
    """Names for this fault, which its consequences give in `caused_by`."""
    caused_by: Sequence[str] = ()
    """The likeliest cause first."""
    consequences: Sequence["Finding"] = ()


@dataclass(frozen=True)
class Check:
    """Makes the findings of one check."""

    name: str

    def ok(self, message: str) -> Finding:
        return Finding(Status.OK, self.name, message)

    def not_checked(self, message: str, *remedy: str, caused_by: Sequence[str] = ()) -> Finding:
        return Finding(Status.NOT_CHECKED, self.name, message, remedy, caused_by=caused_by)

    def warning(self, message: str, *remedy: str) -> Finding:
        return Finding(Status.WARNING, self.name, message, remedy)

    def fault(
        self,
        message: str,
        *remedy: str,
        details: Sequence[str] = (),
        explains: Sequence[str] = (),
        caused_by: Sequence[str] = (),
    ) -> Finding:
        return Finding(Status.FAULT, self.name, message, remedy, details, explains, caused_by)


def fold(findings: Iterable[Finding]) -> list[Finding]:
    """The findings that nothing explains, each with all that follows from it, however indirectly."""
    listed = list(findings)
    explainers: dict[str, list[int]] = {}
    for index, finding in enumerate(listed):
        for name in finding.explains:
            explainers.setdefault(name, []).append(index)

    def cause_of(index: int) -> int:
        candidates = (other for name in listed[index].caused_by for other in explainers.get(name, ()))
        return next((other for other in candidates if other != index), index)

    def root(index: int) -> int:
        trail = []
        while index not in trail:
            trail.append(index)
            index = cause_of(index)
        return min(trail[trail.index(index) :])  # of faults that explain each other, the first

    roots = [root(index) for index in range(len(listed))]
    followers: dict[int, list[Finding]] = {index: [] for index in sorted(set(roots))}
    for index, cause in enumerate(roots):
        if cause != index:
            followers[cause].append(listed[index])
    return [replace(listed[index], consequences=tuple(following)) for index, following in followers.items()]
