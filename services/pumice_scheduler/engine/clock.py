"""Timestamps in the engine's own time."""

from functools import lru_cache

from pumice.api.objects import parse_time


@lru_cache(maxsize=1024)
def moment(timestamp: str | None) -> float:
    """0 if there is none."""
    return parse_time(timestamp) if timestamp else 0.0
