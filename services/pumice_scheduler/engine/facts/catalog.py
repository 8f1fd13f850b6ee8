"""Keeps such objects by kind and namespace. Every kind is optional: whoever reads one checks that it is readable."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Self, TypeVar

from pumice.api.kinds import Kind
from pumice.api.objects import JsonObject, Key
from pumice_scheduler.engine.reasons import Change


@dataclass(frozen=True, slots=True)
class Fact(ABC):
    kind: ClassVar[Kind]
    news: ClassVar[Change]
    """What its coming, changing or going may end."""
    key: Key

    @classmethod
    @abstractmethod
    def of(cls, raw: JsonObject) -> Self | None:
        """None for an object that has no bearing on scheduling."""


def key_of(raw: JsonObject) -> Key:
    return Key(raw["metadata"].get("namespace", ""), raw["metadata"]["name"])


@dataclass(frozen=True, slots=True)
class Readability:
    fact: type[Fact]
    readable: bool


F = TypeVar("F", bound=Fact)


@dataclass(slots=True)
class Shelf(Generic[F]):
    by_namespace: dict[str, dict[str, F]] = field(default_factory=dict)
    readable: bool = True
    version: int = 0
    """Grows with every change."""

    def of(self, namespace: str) -> Mapping[str, F]:
        """By name. Objects without a namespace are in the empty one."""
        return self.by_namespace.get(namespace, {})


class Catalog:
    def __init__(self, announce: Callable[[Change], None]) -> None:
        self._announce = announce
        self._shelves: dict[type[Fact], Shelf[Any]] = {}

    def __getitem__(self, fact: type[F]) -> Shelf[F]:
        return self._shelves.get(fact) or self._shelves.setdefault(fact, Shelf())

    def apply(self, update: Fact | Readability) -> None:
        if isinstance(update, Fact):
            self._changing(type(update)).by_namespace.setdefault(update.key.namespace, {})[update.key.name] = update
        elif self[update.fact].readable != update.readable:
            self._changing(update.fact).readable = update.readable

    def remove(self, fact: Fact) -> None:
        by_namespace = self._changing(type(fact)).by_namespace
        by_namespace.get(fact.key.namespace, {}).pop(fact.key.name, None)
        if not by_namespace.get(fact.key.namespace):
            by_namespace.pop(fact.key.namespace, None)

    def _changing(self, fact: type[F]) -> Shelf[F]:
        shelf = self[fact]
        shelf.version += 1
        self._announce(fact.news)
        return shelf
