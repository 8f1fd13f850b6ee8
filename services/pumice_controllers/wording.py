"""Keeps messages short however many objects they are about."""

from collections.abc import Iterable

_SHOWN = 5


def some(names: Iterable[str]) -> str:
    listed = sorted(names)
    more = f" and {len(listed) - _SHOWN} more" if len(listed) > _SHOWN else ""
    return ", ".join(listed[:_SHOWN]) + more
