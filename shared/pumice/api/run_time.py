"""Run times that are set with an annotation: the wall-time limit of jobs and queues, and a group's estimate."""

import re
from collections.abc import Mapping

from pumice.api.duration import parse_duration
from pumice.api.keys import MAX_RUN_TIME

_DAYS = re.compile(r"([0-9]{1,5}(?:\.[0-9]{1,9})?)d([0-9].*)?")


def max_run_time(annotations: Mapping[str, str]) -> float | None:
    """Seconds, or None if no limit is set. Raises ValueError, which names the fault."""
    text = annotations.get(MAX_RUN_TIME)
    return None if text is None else parse_run_time(text)


def parse_run_time(text: str) -> float:
    """Seconds of a duration that may start with days. Raises ValueError, which names the fault."""
    days = _DAYS.fullmatch(text.strip())
    try:
        seconds = float(days[1]) * 86400 + parse_duration(days[2] or "0") if days else parse_duration(text.strip())
    except ValueError:
        seconds = 0
    if seconds <= 0:
        raise ValueError(f"{text[:64]!r} is not a positive duration such as 90m, 12h or 2d12h")
    return seconds
