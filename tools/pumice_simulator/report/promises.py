"""What the Queues of the input say that each is to get. It is the same under every configuration."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from pumice.api.kinds import QUEUE
from pumice.api.objects import JsonObject
from pumice.api.resources import parse_resources
from pumice_scheduler.engine.resources import Resources, from_nanos
from pumice_simulator.arrivals import kind_of


@dataclass(frozen=True)
class Promises:
    """By queue."""

    deserved: Mapping[str, Resources] = field(default_factory=dict)
    capability: Mapping[str, Resources] = field(default_factory=dict)


def promises_of(objects: Iterable[JsonObject]) -> Promises:
    deserved, capability = {}, {}
    for raw in objects:
        if kind_of(raw) is QUEUE and isinstance(spec := raw.get("spec"), dict):
            name = raw["metadata"].get("name", "")
            deserved[name], capability[name] = _amounts(spec.get("deserved")), _amounts(spec.get("capability"))
    return Promises(deserved, capability)


def _amounts(given: object) -> Resources:
    try:
        return from_nanos(parse_resources(given)) if isinstance(given, dict) else {}
    except (TypeError, ValueError):
        return {}  # admission has refused this Queue, and said so
