"""Which resources to pack and which to spread, as the configuration or a pod says."""

from collections.abc import Mapping
from functools import lru_cache

import orjson

from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.pod_hints import PodHints
from pumice_scheduler.engine.resources import CPU, MEMORY, PODS, Resources
from pumice_scheduler.plugins.binpack import Preference

_MOST, _LEAST = "MostAllocated", "LeastAllocated"
_LARGEST_WEIGHT = 2**31 - 1
_LONGEST_WEIGHTS = 4096
"""Characters of a pod's annotation."""

Preferences = tuple[tuple[str, Preference], ...]


class Strategies:
    """By name. One that ends in `*` stands for every resource with that prefix."""

    def __init__(self, preferences: Mapping[str, Preference]) -> None:
        self._preferences = preferences

    def for_requests(self, requests: Resources) -> Preferences:
        return tuple((name, preference) for name in requests if (preference := self._of(name)))

    def _of(self, name: str) -> Preference | None:
        """The exact name wins, then the longest prefix."""
        if name == PODS:
            return None
        patterns = (f"{name[:length]}*" for length in range(len(name), 0, -1))
        return self._preferences.get(name) or next(filter(None, map(self._preferences.get, patterns)), None)


def configured_strategies(resources: Arguments) -> Strategies:
    preferences = {}
    for name in resources.names():
        entry = resources.section(name)
        kind, weight = entry.text("type", _LEAST), entry.integer("weight", 1)
        if kind not in (_MOST, _LEAST):
            entry.remark("type", f"is neither {_MOST} nor {_LEAST}, and counts as the latter")
        if name == "*" or "*" in name[:-1]:
            resources.remark(name, "has no effect: a * may only end a name, after a prefix")
        else:
            preferences[name] = Preference(max(weight, 1), packs=kind == _MOST)
    return Strategies(preferences or dict.fromkeys((CPU, MEMORY), Preference(1, packs=False)))


def pod_strategies(hints: PodHints) -> Strategies:
    """For a pod that names a type. Without usable weights no resource counts."""
    weights = hints.scoring_weights or ""
    return _parsed(weights if len(weights) <= _LONGEST_WEIGHTS else "", hints.scoring_type == _MOST)


@lru_cache(maxsize=256)
def _parsed(text: str, packs: bool) -> Strategies:
    try:
        weights = orjson.loads(text)
    except orjson.JSONDecodeError:
        return Strategies({})
    if not isinstance(weights, dict) or not all(type(w) is int and w <= _LARGEST_WEIGHT for w in weights.values()):
        return Strategies({})
    return Strategies({name: Preference(max(weight, 1), packs) for name, weight in weights.items()})
