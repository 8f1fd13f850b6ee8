"""API objects as they travel: plain JSON, the key that names one, and their timestamps."""

from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

JsonObject = dict[str, Any]


class Key(NamedTuple):
    """Names an object within its kind. The namespace of a cluster-scoped object is empty."""

    namespace: str
    name: str

    @classmethod
    def of(cls, raw: JsonObject) -> Self:
        metadata = raw["metadata"]
        return cls(metadata.get("namespace", ""), metadata["name"])

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


def parse_time(text: str) -> float:
    """Unix seconds of an RFC 3339 timestamp, whose letters may be in either case."""
    return datetime.fromisoformat(text.upper()).timestamp()


def format_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


def format_micro_time(seconds: float) -> str:
    """The form of Lease times, which must have exactly six fractional digits."""
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
