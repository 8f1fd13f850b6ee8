"""The limits that a Queue sets with annotations: who may submit, at what priority, and how many jobs at once.

A value that cannot be read is a fault. A strict limit stands in for it, so that a typing mistake does not open the
queue to everyone, while ordinary work still gets through. Limits only ever hold back jobs that have not started.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from pumice.api.keys import ALLOWED_NAMESPACES, MAX_PRIORITY, MAX_RUNNING_JOBS

_NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_INTEGER = re.compile(r"[-+]?[0-9]{1,10}")

# What a pod without a PriorityClass has.
_ORDINARY_PRIORITY = 0
# The lowest cap under which a queue still moves.
_ONE_AT_A_TIME = 1


@dataclass(frozen=True, slots=True)
class QueueLimits:
    """None means no limit."""

    namespaces: frozenset[str] | None = None
    max_priority: int | None = None
    max_running_jobs: int | None = None
    faults: tuple[str, ...] = ()
    """For each unreadable annotation: `KEY: what is wrong, so what applies instead`."""

    @classmethod
    def of(cls, annotations: Mapping[str, str]) -> Self:
        faults = []
        namespaces = max_priority = max_running_jobs = None
        if (text := annotations.get(ALLOWED_NAMESPACES)) is not None:
            names = [name for part in text.split(",") if (name := part.strip())]
            namespaces = frozenset(filter(_NAMESPACE.fullmatch, names))
            if not names:
                faults.append(f"{ALLOWED_NAMESPACES}: it names no namespace, so none may submit")
            elif wrong := next((name for name in names if name not in namespaces), None):
                faults.append(
                    f"{ALLOWED_NAMESPACES}: {wrong[:64]!r} is not the name of a namespace, "
                    "so only the well-formed names between the commas count"
                )
        if (text := annotations.get(MAX_PRIORITY)) is not None and (max_priority := _integer(text)) is None:
            max_priority = _ORDINARY_PRIORITY
            faults.append(f"{MAX_PRIORITY}: {text[:64]!r} is not an integer, so it counts as {max_priority}")
        if (text := annotations.get(MAX_RUNNING_JOBS)) is not None:
            max_running_jobs = _integer(text)
            if max_running_jobs is None or max_running_jobs < 0:
                max_running_jobs = _ONE_AT_A_TIME
                faults.append(
                    f"{MAX_RUNNING_JOBS}: {text[:64]!r} is not a number of jobs, so it counts as {max_running_jobs}"
                )
        return cls(namespaces, max_priority, max_running_jobs, tuple(faults))


def _integer(text: str) -> int | None:
    return int(text) if _INTEGER.fullmatch(text.strip()) else None
