"""A pod's affinity, anti-affinity and topology spread, as read from its spec."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakValueDictionary

import orjson

from pumice.api.node_rules import PREFERRED, REQUIRED
from pumice.api.objects import JsonObject
from pumice_scheduler.engine.neighbours.selections import (
    NOBODY,
    Pick,
    Scope,
    Selection,
    equal_to,
    pick,
    requirements_of,
)


class Term(NamedTuple):
    pods: Pick
    key: str
    """The node label whose values are the domains."""
    weight: int = 1
    """Negative for a preferred anti-affinity."""


class Affinity(NamedTuple):
    """All the required terms at once: as in Kubernetes, only a pod that meets every one of them counts."""

    pods: Pick
    keys: tuple[str, ...]


class Spread(NamedTuple):
    pods: Pick
    key: str
    max_skew: int
    min_domains: int = 1
    minds_affinity: bool = True
    minds_taints: bool = False


@dataclass(frozen=True, eq=False)
class Demands:
    """What a pod requires of its neighbours. Interned, so compared by identity."""

    affinity: Affinity | None
    anti_affinity: tuple[Term, ...]
    spreads: tuple[Spread, ...]

    @property
    def selections(self) -> Iterator[Selection]:
        rules: tuple[Affinity | Term | Spread | None, ...] = self.affinity, *self.anti_affinity, *self.spreads
        return (selection for rule in rules if rule for selection, _ in rule.pods.signed)


class Ties(NamedTuple):
    demands: Demands | None
    preferences: tuple[Term, ...]
    soft_spreads: tuple[Spread, ...]


_demands: WeakValueDictionary[object, Demands] = WeakValueDictionary()


def ties_of(metadata: JsonObject, spec: JsonObject) -> Ties | None:
    affinity, spreads = spec.get("affinity") or {}, spec.get("topologySpreadConstraints") or ()
    near, far = affinity.get("podAffinity"), affinity.get("podAntiAffinity")
    if not (near or far or spreads):
        return None
    # The API server has merged an affinity term's matchLabelKeys into its selector. Only newer ones do so for a spread.
    labels = metadata.get("labels") or {}
    own = {key: labels[key] for spread in spreads for key in spread.get("matchLabelKeys") or () if key in labels}
    return _parse(orjson.dumps([metadata["namespace"], near or {}, far or {}, spreads, own]))


@lru_cache(maxsize=1024)
def _parse(text: bytes) -> Ties:
    namespace, near, far, constraints, labels = orjson.loads(text)
    hard, soft = list[Spread](), list[Spread]()
    for constraint in constraints:
        kind = soft if constraint.get("whenUnsatisfiable") == "ScheduleAnyway" else hard
        kind.append(_spread(namespace, constraint, labels))
    affinity = None
    if terms := near.get(REQUIRED):
        affinity = Affinity(_pods(namespace, *terms), tuple(dict.fromkeys(term["topologyKey"] for term in terms)))
    required = affinity, tuple(_term(namespace, term) for term in far.get(REQUIRED) or ()), tuple(hard)
    preferences = tuple(
        _term(namespace, term["podAffinityTerm"], sign * term["weight"])
        for side, sign in ((near, 1), (far, -1))
        for term in side.get(PREFERRED) or ()
    )
    return Ties(_demands.setdefault(required, Demands(*required)) if any(required) else None, preferences, tuple(soft))


def _term(namespace: str, term: JsonObject, weight: int = 1) -> Term:
    return Term(_pods(namespace, term), term["topologyKey"], weight)


def _pods(namespace: str, *terms: JsonObject) -> Pick:
    if any(term.get("labelSelector") is None for term in terms):
        return NOBODY
    requirements = [requirement for term in terms for requirement in requirements_of(term["labelSelector"])]
    return pick((_scope(namespace, term) for term in terms), requirements)


def _scope(namespace: str, term: JsonObject) -> Scope:
    names, selector = term.get("namespaces") or (), term.get("namespaceSelector")
    if selector is None:
        return Scope(frozenset(names or (namespace,)))
    return Scope(frozenset(names), frozenset(requirements_of(selector)))


def _spread(namespace: str, constraint: JsonObject, labels: dict[str, str]) -> Spread:
    selector, requirements = constraint.get("labelSelector"), []
    if selector is not None:
        own = {key: labels[key] for key in constraint.get("matchLabelKeys") or () if key in labels}
        requirements = requirements_of(selector) + equal_to(own)
    return Spread(
        # Kubernetes counts no pod for an empty selector here.
        pods=pick([Scope(frozenset((namespace,)))], requirements) if requirements else NOBODY,
        key=constraint["topologyKey"],
        max_skew=constraint["maxSkew"],
        min_domains=constraint.get("minDomains") or 1,
        minds_affinity=constraint.get("nodeAffinityPolicy") != "Ignore",
        minds_taints=constraint.get("nodeTaintsPolicy") == "Honor",
    )
