"""Typed access to the `arguments` of a plugin or an action."""

import math
from collections.abc import Callable, Mapping
from typing import TypeVar

from pumice.api.duration import parse_duration
from pumice.api.keys import parse_bool

T = TypeVar("T")

_LARGEST_NUMBER = 2**31


class ConfigurationError(ValueError):
    """The scheduler's configuration cannot be used. The message names the place and the fault."""


class Arguments:
    """A quoted number is a number. A value that is not of the type asked for makes the whole file invalid."""

    def __init__(self, owner: str, values: Mapping[str, object], *, hierarchy: bool = False) -> None:
        self._owner = owner
        self._values = values
        self._unread = dict.fromkeys(values, "is unknown")
        self._hierarchy, self._hierarchy_unread = hierarchy, hierarchy

    def hierarchy(self) -> bool:
        """The switch enableHierarchy."""
        self._hierarchy_unread = False
        return self._hierarchy

    def integer(self, name: str, default: int) -> int:
        return self._read(name, default, _integer, "a whole number")

    def number(self, name: str, default: float) -> float:
        return self._read(name, default, _number, "a number")

    def boolean(self, name: str, default: bool) -> bool:
        return self._read(name, default, parse_bool, "true or false")

    def text(self, name: str, default: str) -> str:
        return self._read(name, default, str, "text")

    def duration(self, name: str, default: str) -> float:
        """Seconds."""
        return self._read(name, parse_duration(default), _duration, "a duration such as 90s or 1h30m")

    def no_effect(self, name: str, why: str) -> None:
        if name in self._unread:
            self._unread[name] = f"has no effect: {why}"

    def remarks(self) -> list[str]:
        """One line for each argument that was given but not read."""
        remarks = [f"{self._owner}: argument {name} {why}" for name, why in self._unread.items()]
        return [*remarks, f"{self._owner}: enableHierarchy has no effect"] if self._hierarchy_unread else remarks

    def _read(self, name: str, default: T, convert: Callable[[str], T | None], wanted: str) -> T:
        self._unread.pop(name, None)
        given = self._values.get(name)
        if given is None:
            return default
        is_scalar = isinstance(given, str | int | float)
        try:
            converted = convert(str(given).strip()) if is_scalar else None
        except ValueError:
            converted = None
        if converted is None:
            shown = repr(given)[:40] if is_scalar else f"a {type(given).__name__}"
            raise ConfigurationError(f"{self._owner}: {name} must be {wanted}, not {shown}")
        return converted


def _number(text: str) -> float | None:
    number = float(text)
    return number if math.isfinite(number) and abs(number) < _LARGEST_NUMBER else None


def _integer(text: str) -> int | None:
    number = _number(text)
    return int(number) if number is not None and number.is_integer() else None


def _duration(text: str) -> float | None:
    seconds = parse_duration(text)
    return seconds if seconds >= 0 else None
