"""What a pod says of how it is to be treated, beside where it may run."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from pumice.api import keys
from pumice.api.objects import JsonObject


class PodHints(NamedTuple):
    preemptable: bool
    """Whether it may be a victim."""
    may_preempt: bool
    revocable: bool
    """Whether it may run on revocable nodes."""
    cooldown: str
    scoring_type: str
    scoring_weights: str | None
    wants_queue_gate: bool
    queue_gate_lifted: str
    """When its queue's gate was lifted, as the annotation says; empty if it has none."""
    restarts_always: bool
    active_deadline: int | None
    """Seconds."""


def hints_of(labels: Mapping[str, str], annotations: Mapping[str, str], spec: JsonObject) -> PodHints:
    preemptable, zone = annotations.get(keys.PREEMPTABLE), annotations.get(keys.REVOCABLE_ZONE)
    return _interned(
        bool(keys.parse_bool(labels.get(keys.PREEMPTABLE, "true") if preemptable is None else preemptable)),
        spec.get("preemptionPolicy") != "Never",
        bool(preemptable and keys.parse_bool(preemptable)) if zone is None else zone == "*",
        labels.get(keys.COOLDOWN_TIME) or annotations.get(keys.COOLDOWN_TIME, ""),
        annotations.get(keys.SCORING_TYPE, ""),
        annotations.get(keys.SCORING_WEIGHTS),
        annotations.get(keys.QUEUE_ALLOCATION_GATE) == "true",
        annotations.get(keys.QUEUE_GATE_LIFTED, ""),
        spec.get("restartPolicy", "Always") == "Always",
        spec.get("activeDeadlineSeconds"),
    )


_interned = lru_cache(maxsize=256)(PodHints)
