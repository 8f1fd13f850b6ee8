"""Finds what has changed on a shelf of the catalog."""

from typing import Generic, TypeVar

from pumice_scheduler.engine.facts.catalog import Fact, Shelf

F = TypeVar("F", bound=Fact)


class Changes(Generic[F]):
    def __init__(self, shelf: Shelf[F]) -> None:
        self._shelf, self._version = shelf, -1
        self._seen: dict[str, dict[str, F]] = {}

    def take(self) -> list[tuple[F | None, F | None]]:
        """Each as it was and as it is."""
        if self._version == self._shelf.version:
            return []
        self._version = self._shelf.version
        pairs: list[tuple[F | None, F | None]] = []
        for namespace in {**self._seen, **self._shelf.by_namespace}:
            old, new = self._seen.pop(namespace, {}), self._shelf.of(namespace)
            if old != new:
                pairs += [(old.get(name), fact) for name, fact in new.items() if old.get(name) is not fact]
                pairs += [(old[name], None) for name in sorted(old.keys() - new.keys())]
                old = dict(new)
            if old:
                self._seen[namespace] = old
        return pairs
