"""Typed access to the `arguments` of a plugin or an action."""

import math
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import TypeVar

from pumice.api.duration import parse_duration
from pumice.api.keys import parse_bool

T = TypeVar("T")

_LARGEST_NUMBER = 2**31
_MOST_ITEMS = 100
_SCALAR = (str, int, float)
_UNKNOWN = "is unknown"
# Comparing names is quadratic, and a file may hold a great many.
_MOST_SUGGESTIONS, _MOST_CANDIDATES, _LONGEST_NAME = 20, 100, 100


class ConfigurationError(ValueError):
    """The scheduler's configuration cannot be used. The message names the place and the fault."""


class Arguments:
    """A quoted number is a number. A value that is not of the type asked for makes the whole file invalid."""

    def __init__(self, owner: str, values: Mapping[str, object], *, hierarchy: bool = False, path: str = "") -> None:
        self._owner, self._path = owner, path
        self._values = values
        self._unread = dict.fromkeys(values, _UNKNOWN)
        self._absent: list[str] = []
        """The names that were asked for in vain, one of which an unknown name may have been meant for."""
        self._sections: list[Arguments] = []
        self._hierarchy, self._hierarchy_unread = hierarchy, hierarchy

    def hierarchy(self) -> bool:
        """The switch enableHierarchy."""
        self._hierarchy_unread = False
        return self._hierarchy

    def integer(self, name: str, default: int) -> int:
        return self.parsed(name, default, _integer, "a whole number")

    def number(self, name: str, default: float) -> float:
        return self.parsed(name, default, _number, "a number")

    def percent(self, name: str, default: float) -> float:
        return self.parsed(name, default, _percent, "a percentage from 0 to 100")

    def boolean(self, name: str, default: bool) -> bool:
        return self.parsed(name, default, parse_bool, "true or false")

    def text(self, name: str, default: str) -> str:
        return self.parsed(name, default, str, "text")

    def duration(self, name: str, default: str) -> float:
        """Seconds."""
        return self.parsed(name, parse_duration(default), _duration, "a duration such as 90s or 1h30m")

    def listed(self, name: str) -> list[str]:
        """The items of one comma-separated string."""
        items = self.parsed(name, "", str, "one comma-separated string").split(",")
        return list(dict.fromkeys(filter(None, map(str.strip, items))))

    def parsed(self, name: str, default: T, convert: Callable[[str], T | None], wanted: str) -> T:
        """`convert` refuses a value with None or ValueError. `wanted` follows "must be"."""
        given = self._take(name)
        if given is None:
            return default
        try:
            converted = convert(str(given).strip()) if isinstance(given, _SCALAR) else None
        except ValueError:
            converted = None
        if converted is None:
            raise self._refusal(name, wanted)
        return converted

    def section(self, name: str) -> "Arguments":
        """A nested mapping, which is empty if it is not given. Ask for each only once."""
        given = self._take(name)
        if not isinstance(given, dict | None):
            raise self._refusal(name, "a mapping")
        return self._nested(given or {}, name)

    def sequence(self, name: str) -> "list[str | Arguments]":
        """A list of texts and mappings, or one comma-separated string."""
        if not isinstance(given := self._values.get(name), list):
            return [*self.listed(name)]
        self._take(name)
        if len(given) > _MOST_ITEMS or not all(isinstance(item, str | dict) for item in given):
            raise self._refusal(name, f"at most {_MOST_ITEMS} texts or mappings")
        return [
            self._nested(item, f"{name}[{index}]") if isinstance(item, dict) else item.strip()
            for index, item in enumerate(given)
        ]

    def label_maps(self, name: str) -> list[dict[str, str]]:
        """A list of mappings from a label's name to its value."""
        given = self._take(name)
        if given is None:
            return []
        if not isinstance(given, list) or not all(
            isinstance(each, dict) and all(isinstance(value, _SCALAR) for value in each.values()) for each in given
        ):
            raise self._refusal(name, "a list of mappings from labels to values")
        return [{str(k): str(v).lower() if isinstance(v, bool) else str(v) for k, v in each.items()} for each in given]

    def _nested(self, given: dict[object, object], path: str) -> "Arguments":
        values = {str(key): value for key, value in given.items()}
        self._sections.append(Arguments(self._owner, values, path=f"{self._path}{path}."))
        return self._sections[-1]

    def names(self) -> list[str]:
        """All that are given, for a mapping whose keys the user chooses."""
        return list(self._values)

    def prefixed(self, prefix: str, convert: Callable[[str], T | None], wanted: str) -> dict[str, T]:
        """The arguments whose names begin with a prefix, by the rest of their names. Each must have a value."""
        found = {}
        for name in self._values:
            if not name.startswith(prefix) or name == prefix:
                self._absent.append(prefix + name.rpartition(".")[2])
            elif (value := self.parsed(name, None, convert, wanted)) is None:
                raise self._refusal(name, wanted)
            else:
                found[name.removeprefix(prefix)] = value
        return found

    def no_effect(self, name: str, why: str) -> None:
        """For an argument that is given and has not been read."""
        if name in self._unread:
            self.remark(name, f"has no effect: {why}")

    def remark(self, name: str, text: str) -> None:
        """Have something said about an argument that is given. `text` follows its name."""
        self._unread[name] = text

    def remarks(self) -> list[str]:
        """One line for each argument, at any depth, that was given but not read, or was remarked on."""
        remarks = [
            f"{self._owner}: argument {self._path}{name} {text}"
            + (self._suggestion(name) if text == _UNKNOWN and index < _MOST_SUGGESTIONS else "")
            for index, (name, text) in enumerate(self._unread.items())
        ]
        remarks += [remark for section in self._sections for remark in section.remarks()]
        return [*remarks, f"{self._owner}: enableHierarchy has no effect"] if self._hierarchy_unread else remarks

    def _take(self, name: str) -> object:
        self._unread.pop(name, None)
        if name not in self._values:
            self._absent.append(name)
        return self._values.get(name)

    def _suggestion(self, name: str) -> str:
        candidates = [each for each in self._absent[:_MOST_CANDIDATES] if each != name and len(each) <= _LONGEST_NAME]
        matches = get_close_matches(name, candidates, n=1, cutoff=0.75)
        return f" (did you mean {matches[0]}?)" if matches else ""

    def _refusal(self, name: str, wanted: str) -> ConfigurationError:
        given = self._values[name]
        if isinstance(given, _SCALAR):
            shown = repr(given)[:40]
        else:
            shown = "empty" if given is None else f"a {type(given).__name__}"
        return ConfigurationError(f"{self._owner}: {self._path}{name} must be {wanted}, not {shown}")


def _number(text: str) -> float | None:
    number = float(text)
    return number if math.isfinite(number) and abs(number) < _LARGEST_NUMBER else None


def _percent(text: str) -> float | None:
    return number if 0 <= (number := float(text)) <= 100 else None


def _integer(text: str) -> int | None:
    number = _number(text)
    return int(number) if number is not None and number.is_integer() else None


def _duration(text: str) -> float | None:
    seconds = parse_duration(text)
    return seconds if seconds >= 0 else None
