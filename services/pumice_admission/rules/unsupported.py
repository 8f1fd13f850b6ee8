"""Warnings about what a manifest may ask for, but this release does not act on."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from pumice.api import kinds
from pumice.api.objects import JsonObject
from pumice_admission.rules.verdict import Finding, Findings


class Unsupported(NamedTuple):
    kind: kinds.Kind
    field: str
    """A path, in which `[]` stands for every item of a list."""
    consequence: str


_NO_PROBE = "the probe has no effect, so the step waits until its targets are Completed"

UNSUPPORTED = (
    Unsupported(kinds.JOB_FLOW, "spec.flows[].dependsOn.probe.httpGetList", _NO_PROBE),
    Unsupported(kinds.JOB_FLOW, "spec.flows[].dependsOn.probe.tcpSocketList", _NO_PROBE),
)


def unsupported(kind: kinds.Kind, raw: JsonObject) -> Findings:
    """One warning for each entry, at the first place where the object uses it."""
    for entry, steps in _entries_for(kind):
        found = _values_at(raw, steps, "")
        if path := next((path for path, value in found if value), None):
            yield Finding(path, f"not supported by this release of Pumice: {entry.consequence}")


@cache
def _entries_for(kind: kinds.Kind) -> list[tuple[Unsupported, list[str]]]:
    return [(entry, entry.field.split(".")) for entry in UNSUPPORTED if entry.kind == kind]


def _values_at(value: Any, steps: Sequence[str], path: str) -> Iterator[tuple[str, Any]]:
    if not steps:
        yield path.removeprefix("."), value
    elif isinstance(value, dict) and (child := value.get(name := steps[0].removesuffix("[]"))):
        if name == steps[0]:
            yield from _values_at(child, steps[1:], f"{path}.{name}")
        elif isinstance(child, list):
            for position, item in enumerate(child):
                yield from _values_at(item, steps[1:], f"{path}.{name}[{position}]")
