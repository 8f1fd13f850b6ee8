"""The Node's annotation that says what the agent may have changed, so that it can undo that after a restart too.

A mark is stored before the first write that it covers, and dropped after the last undo. It is a feature's name, or for
what single pods opt into, that name and a digest of the pod's UID. The agent undoes nothing that has no mark.
"""

from collections.abc import Iterable
from zlib import crc32

from pumice_agent.features import Feature

ANNOTATION = "pumice.io/agent-changes"

Marks = frozenset[str]


def parse(text: str) -> Marks:
    return frozenset(filter(None, text.split(",")))


def text_of(marks: Marks) -> str | None:
    return ",".join(sorted(marks)) or None


def pod_mark(feature: Feature, uid: str) -> str:
    return f"{feature}/{_digest(uid)}"


def feature_of(mark: str) -> str:
    return mark.partition("/")[0]


def to_store(stored: Marks, needed: Marks, uids: Iterable[str]) -> Marks:
    """The marks of pods that have gone do no harm, so they wait for a write that is due anyway."""
    present = {"", *map(_digest, uids)}
    current = {mark for mark in stored if mark.partition("/")[2] in present}
    return stored if needed and current == needed else needed


def _digest(uid: str) -> str:
    return f"{crc32(uid.encode()):08x}"
