"""The chart's values, each with the comment above it."""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

import yaml


class Value(NamedTuple):
    path: str
    default: object
    comment: str


def values(text: str) -> list[Value]:
    """A map without a comment is a section. Any other value without one is an error."""
    return list(_walk(yaml.compose(text), yaml.safe_load(text), text.splitlines(), ""))


def _walk(node: yaml.MappingNode, content: dict[str, object], lines: list[str], prefix: str) -> Iterator[Value]:
    for key, child in node.value:
        path, default = prefix + key.value, content[key.value]
        above = (line.strip() for line in reversed(lines[: key.start_mark.line]))
        comment = [line.removeprefix("#").strip() for line in takewhile(lambda line: line.startswith("#"), above)]
        if comment:
            yield Value(path, default, " ".join(reversed(comment)))
        if isinstance(default, dict) and default:
            yield from _walk(child, default, lines, f"{path}.")
        elif not comment:
            raise ValueError(f"{path} in values.yaml has no comment above it")
