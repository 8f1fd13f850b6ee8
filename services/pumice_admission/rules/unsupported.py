"""Warnings about what a manifest may ask for, but this release does not act on."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pumice.api import kinds
from pumice.api.objects import JsonObject
from pumice_admission.rules.verdict import Finding, Findings


class Unsupported(NamedTuple):
    kind: kinds.Kind
    field: str
    """A path, in which `[]` stands for every item of a list."""
    consequence: str
    harmless: str = ""
    """The value that asks for nothing."""


_TOPOLOGY = "a hard tier limit keeps the pods waiting, and a soft one is ignored"
_STORED_ONLY = "the object is stored, but it is not checked and nothing acts on it"

UNSUPPORTED = (
    Unsupported(kinds.JOB, "spec.plugins", "no job plugin is applied to the pods"),
    Unsupported(kinds.JOB, "spec.networkTopology", _TOPOLOGY),
    Unsupported(kinds.JOB, "spec.tasks[].partitionPolicy", "a job with partitions is kept waiting"),
    Unsupported(kinds.JOB, "spec.tasks[].topologyPolicy", "pods are not placed by NUMA topology", harmless="none"),
    Unsupported(kinds.POD_GROUP, "spec.networkTopology", _TOPOLOGY),
    Unsupported(kinds.POD_GROUP, "spec.subGroupPolicy", "a group with subgroups is kept waiting"),
    Unsupported(kinds.QUEUE, "spec.affinity", "the queue's pods may go to any node group"),
    Unsupported(kinds.QUEUE, "spec.dequeueStrategy", "a blocked job holds up no other", harmless="traverse"),
    Unsupported(kinds.CRON_JOB, "spec", _STORED_ONLY),
    Unsupported(kinds.JOB_FLOW, "spec", _STORED_ONLY),
    Unsupported(kinds.HYPER_NODE, "spec", _STORED_ONLY),
)


def unsupported(kind: kinds.Kind, raw: JsonObject) -> Findings:
    """One warning for each entry, at the first place where the object uses it."""
    for entry in UNSUPPORTED:
        found = _values_at(raw, entry.field.split("."), "") if entry.kind == kind else ()
        if path := next((path for path, value in found if value and value != entry.harmless), None):
            yield Finding(path, f"not supported by this release of Pumice: {entry.consequence}")


def _values_at(value: Any, steps: Sequence[str], path: str) -> Iterator[tuple[str, Any]]:
    if not steps:
        yield path.removeprefix("."), value
    elif isinstance(value, dict):
        name = steps[0].removesuffix("[]")
        child = value.get(name)
        if name == steps[0]:
            yield from _values_at(child, steps[1:], f"{path}.{name}")
        elif isinstance(child, list):
            for position, item in enumerate(child):
                yield from _values_at(item, steps[1:], f"{path}.{name}[{position}]")
