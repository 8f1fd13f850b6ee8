"""The cached projections of one kind, with their indexes and subscribers."""

import time
from collections.abc import AsyncIterator, Callable, Hashable, Iterable, Iterator
from typing import Generic, NamedTuple, TypeVar

import structlog

from pumice.api.objects import JsonObject, Key

log = structlog.get_logger()

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

Projection = Callable[[JsonObject], T | None]
"""Picks what a service reads from an object; None leaves the object out. Results are compared with ==."""

Handler = Callable[[Key, T | None, T | None], None]
"""Told of each change as (key, old, new). It must not block."""


class Entry(NamedTuple, Generic[T]):
    key: Key
    uid: str
    version: str
    value: T


class Unreadable(NamedTuple):
    """An object that its projection failed on."""

    key: Key
    uid: str
    error: str


class Index(Generic[K, T]):
    """The values of a store, grouped by whatever `keys_of` says of each."""

    def __init__(self, keys_of: Callable[[T], Iterable[K]]) -> None:
        self._keys_of = keys_of
        self._groups: dict[K, dict[Key, T]] = {}

    def __getitem__(self, index_key: K) -> list[T]:
        return list(self._groups.get(index_key, {}).values())

    def keys(self, index_key: K) -> list[Key]:
        return list(self._groups.get(index_key, ()))

    def count(self, index_key: K) -> int:
        return len(self._groups.get(index_key, ()))

    def update(self, key: Key, old: T | None, new: T | None) -> None:
        for index_key in () if old is None else set(self._keys_of(old)):
            group = self._groups[index_key]
            del group[key]
            if not group:
                del self._groups[index_key]
        if new is not None:
            for index_key in self._keys_of(new):
                self._groups.setdefault(index_key, {})[key] = new


class Store(Generic[T]):
    """Values are shared between all readers: never change one."""

    def __init__(self, project: Projection[T]) -> None:
        self.unreadable: dict[Key, Unreadable] = {}
        self.on_unreadable: Callable[[Unreadable], None] | None = None
        self._project = project
        self._entries: dict[Key, Entry[T]] = {}
        self._indexers: list[Handler[T]] = []
        self._handlers: list[Handler[T]] = []
        self._list_handlers: list[Callable[[float], None]] = []
        # Versions that a write of ours has replaced, but that the watch may still deliver.
        self._superseded: dict[Key, set[str]] = {}

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, key: Key) -> bool:
        return key in self._entries

    def get(self, key: Key) -> T | None:
        entry = self._entries.get(key)
        return None if entry is None else entry.value

    def entry(self, key: Key) -> Entry[T] | None:
        return self._entries.get(key)

    def values(self) -> Iterator[T]:
        return (entry.value for entry in self._entries.values())

    def items(self) -> Iterator[tuple[Key, T]]:
        return ((key, entry.value) for key, entry in self._entries.items())

    def index(self, keys_of: Callable[[T], Iterable[K]]) -> Index[K, T]:
        index = Index(keys_of)
        for key, value in self.items():
            index.update(key, None, value)
        self._indexers.append(index.update)
        return index

    def subscribe(self, handler: Handler[T]) -> None:
        """A change that leaves the projection equal is not told. A namesake is told as a delete and then an add."""
        self._handlers.append(handler)

    def on_list(self, handler: Callable[[float], None]) -> None:
        """Tell it the monotonic time at which each list began. What came and went before that is never told."""
        self._list_handlers.append(handler)

    def put(self, raw: JsonObject) -> None:
        key = Key.of(raw)
        if not self._is_superseded(key, raw["metadata"]["resourceVersion"]):
            self._set(key, self._read(key, raw))

    def remove(self, raw: JsonObject) -> None:
        key = Key.of(raw)
        self._superseded.pop(key, None)
        self._set(key, None)

    def advance(self, base: Entry[T], written: JsonObject) -> None:
        """Take in the result of a write that was conditional on `base`, without waiting for the watch.

        No version lies between the two, so this needs no ordering of resource versions.
        """
        current = self._entries.get(base.key)
        if current and current.version == base.version != written["metadata"]["resourceVersion"]:
            self._superseded.setdefault(base.key, set()).add(base.version)
            self._set(base.key, self._read(base.key, written))

    async def replace(self, pages: AsyncIterator[list[JsonObject]]) -> None:
        """Read a whole list into a side buffer, then swap it in. A list reports no deletes, so they are derived."""
        began = time.monotonic()
        listed: dict[Key, Entry[T] | Unreadable | None] = {}
        async for page in pages:
            for raw in page:
                key = Key.of(raw)
                known, metadata = self._entries.get(key), raw["metadata"]
                unchanged = known and (known.uid, known.version) == (metadata["uid"], metadata["resourceVersion"])
                listed[key] = known if unchanged else self._read(key, raw)
        for key in [key for key in (*self._entries, *self.unreadable, *self._superseded) if key not in listed]:
            self._superseded.pop(key, None)
            self._set(key, None)
        for key, entry in listed.items():
            if not self._is_superseded(key, entry.version if isinstance(entry, Entry) else ""):
                self._set(key, entry)
        for handler in self._list_handlers:
            handler(began)

    def _is_superseded(self, key: Key, version: str) -> bool:
        """Any other version is our write or a later one, so the watch has caught up and the record can go."""
        if version in self._superseded.get(key, ()):
            return True
        self._superseded.pop(key, None)
        return False

    def _read(self, key: Key, raw: JsonObject) -> Entry[T] | Unreadable | None:
        metadata = raw["metadata"]
        try:
            value = self._project(raw)
        except Exception as error:  # whatever is wrong with one object must not stop the others
            return Unreadable(key, metadata["uid"], _summary(error))
        return None if value is None else Entry(key, metadata["uid"], metadata["resourceVersion"], value)

    def _report(self, unreadable: Unreadable) -> None:
        if self.unreadable.get(unreadable.key) != unreadable:
            self.unreadable[unreadable.key] = unreadable
            if self.on_unreadable:
                self.on_unreadable(unreadable)

    def _set(self, key: Key, new: Entry[T] | Unreadable | None) -> None:
        if isinstance(new, Unreadable):
            self._report(new)
            new = None
        else:
            self.unreadable.pop(key, None)
        old = self._entries.get(key)
        if old and new and old.uid != new.uid:
            self._set(key, None)
            old = None
        if new is None:
            if old:
                del self._entries[key]
                self._tell(key, old.value, None)
            return
        try:
            unchanged = old is not None and old.value == new.value
        except RecursionError:  # a user can nest a template deeper than Python compares
            unchanged = False
        if old and unchanged:
            self._entries[key] = Entry(old.key, old.uid, new.version, old.value)
        else:
            self._entries[key] = new
            self._tell(key, old.value if old else None, new.value)

    def _tell(self, key: Key, old: T | None, new: T | None) -> None:
        for handler in (*self._indexers, *self._handlers):
            try:
                handler(key, old, new)
            except Exception:
                log.exception("cache handler failed", object=str(key))


def _summary(error: Exception) -> str:
    """Names the cause. Pydantic's own text would quote the input, which may hold a secret."""
    if callable(details := getattr(error, "errors", None)):
        return "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in details()[:3])
    return f"{type(error).__name__}: {error}"[:300]
