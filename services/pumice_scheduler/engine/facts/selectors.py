"""Namespaces, and the objects whose selectors say which pods belong together."""

from dataclasses import dataclass
from typing import Self

import orjson

from pumice.api import kinds
from pumice.api.objects import JsonObject
from pumice_scheduler.engine.facts.catalog import Fact, key_of
from pumice_scheduler.engine.reasons import Change


@dataclass(frozen=True, slots=True)
class NamespaceInfo(Fact):
    kind = kinds.NAMESPACE
    news = Change.NEIGHBOURS
    labels: dict[str, str]

    @classmethod
    def of(cls, raw: JsonObject) -> Self:
        return cls(key_of(raw), raw["metadata"].get("labels") or {})


@dataclass(frozen=True, slots=True)
class ServiceInfo(Fact):
    kind = kinds.SERVICE
    news = Change.NONE
    selector: dict[str, str]

    @classmethod
    def of(cls, raw: JsonObject) -> Self | None:
        selector = raw["spec"].get("selector")
        return cls(key_of(raw), selector) if selector else None


@dataclass(frozen=True, slots=True)
class ReplicaOwner(Fact):
    news = Change.NONE
    selector: bytes
    """A label selector as JSON. Most are never read, and text is the smallest form."""

    @classmethod
    def of(cls, raw: JsonObject) -> Self | None:
        spec = raw["spec"]
        if spec.get("replicas") == 0:  # most ReplicaSets are a Deployment's history
            return None
        selector = spec.get("selector") or {}
        is_plain = cls.kind == kinds.REPLICATION_CONTROLLER
        # orjson's result has room to spare, which a copy has not.
        return cls(key_of(raw), bytes(memoryview(orjson.dumps({"matchLabels": selector} if is_plain else selector))))


class ReplicaSetInfo(ReplicaOwner):
    __slots__ = ()
    kind = kinds.REPLICA_SET


class StatefulSetInfo(ReplicaOwner):
    __slots__ = ()
    kind = kinds.STATEFUL_SET


class ReplicationControllerInfo(ReplicaOwner):
    __slots__ = ()
    kind = kinds.REPLICATION_CONTROLLER


REPLICA_OWNERS: dict[str, type[ReplicaOwner]] = {
    fact.kind.kind: fact for fact in (ReplicaSetInfo, StatefulSetInfo, ReplicationControllerInfo)
}
FACTS: tuple[type[Fact], ...] = (NamespaceInfo, ServiceInfo, *REPLICA_OWNERS.values())
