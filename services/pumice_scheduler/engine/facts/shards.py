"""The NodeShards by which several schedulers split a cluster, and which of them is ours."""

from dataclasses import dataclass
from typing import ClassVar, Self

from pumice.api.kinds import NODE_SHARD, Kind
from pumice.api.nodeshard import NodeShard
from pumice.api.objects import JsonObject, Key
from pumice_scheduler.engine.facts.catalog import Catalog, Fact
from pumice_scheduler.engine.reasons import Change


@dataclass(frozen=True, slots=True)
class ShardInfo(Fact):
    kind: ClassVar[Kind] = NODE_SHARD
    news: ClassVar[Change] = Change.NONE  # the plugin announces what concerns this scheduler
    version: str
    desired: frozenset[str]
    in_use: frozenset[str]
    to_add: frozenset[str]
    to_remove: frozenset[str]

    @classmethod
    def of(cls, raw: JsonObject) -> Self:
        shard = NodeShard.model_validate(raw)
        status = shard.status
        lists = shard.spec.nodes_desired, status.nodes_in_use, status.nodes_to_add, status.nodes_to_remove
        return cls(Key("", shard.metadata.name), raw["metadata"].get("resourceVersion", ""), *map(frozenset, lists))


@dataclass(frozen=True, slots=True)
class Sharding(Fact):
    """What the flags say, if sharding is on. As a fact it outlasts a new configuration. The key is our shard's."""

    kind: ClassVar[Kind] = NODE_SHARD
    news: ClassVar[Change] = Change.NODES
    is_hard: bool
    scheduler_names: tuple[str, ...]

    @classmethod
    def of(cls, raw: JsonObject) -> None:
        """No object holds it."""


def sharding_in(catalog: Catalog) -> Sharding | None:
    shelf = catalog[Sharding]
    return next(iter(shelf.of("").values()), None) if shelf.version else None


FACTS: tuple[type[Fact], ...] = (ShardInfo,)
