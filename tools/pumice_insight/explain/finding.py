"""A cause, before its remedies have been tried."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pumice.api.objects import JsonObject
from pumice_insight.explain.explanation import Layer, Words


@dataclass(frozen=True)
class Fix:
    """A remedy, and what it would do to the cluster's objects, so that it can be tried on a copy."""

    text: str
    pipeline: tuple[Words, ...] = ()
    put: Sequence[JsonObject] = ()
    drop: Sequence[JsonObject] = ()
    caution: str = ""
    """What else the command does."""


@dataclass
class Finding:
    layer: Layer
    cause: str
    headline: str
    details: list[str] = field(default_factory=list)
    fixes: list[Fix] = field(default_factory=list)
    passes: bool = False
    """Whether the wait can end just because other jobs do."""
