"""Rows that can be filtered, searched, counted and paged without visiting those that are not shown.

Each row has a slot, and each trait that rows may have is a bitmap over the slots. A selection is such a bitmap, as an
int, so that `&`, `|` and `bit_count` take in a machine word of rows at a step.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cache
from typing import Generic, NamedTuple, TypeVar

R = TypeVar("R")

_SPARE_SLOTS = 256


class Traits(NamedTuple):
    time: float
    facets: Mapping[str, str]
    text: str = ""
    """What a search looks through, in lower case."""


_NO_TRAITS = Traits(0, {})
_TAKEN = "the slot holds a row"


class _Bitmaps:
    """By trait: a facet with its value, or a place in the text with its letter."""

    def __init__(self) -> None:
        self._bitmaps: defaultdict[Hashable, bytearray] = defaultdict(bytearray)

    def __getitem__(self, trait: Hashable) -> int:
        return int.from_bytes(self._bitmaps.get(trait, b""), "little")

    def flip(self, traits: Iterable[Hashable], slot: int) -> None:
        byte, bit = slot >> 3, 1 << (slot & 7)
        for trait in traits:
            bitmap = self._bitmaps[trait]
            if len(bitmap) <= byte:
                bitmap.extend(bytes(byte + 1 - len(bitmap)))
            bitmap[byte] ^= bit


class Listing(Generic[R]):
    """A row takes the next slot when it first comes. A watch brings rows in order of age; after a list, call `sort`."""

    def __init__(self, traits_of: Callable[[R], Traits]) -> None:
        self._traits_of = traits_of
        self._empty()

    def _empty(self) -> None:
        self._slots: dict[Hashable, int] = {}
        self._rows: dict[int, R] = {}
        self._next_slot = self._longest_text = 0
        self._bitmaps = _Bitmaps()
        self._values: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def __len__(self) -> int:
        return len(self._rows)

    def get(self, name: Hashable) -> R | None:
        return self._rows[self._slots[name]] if name in self._slots else None

    def put(self, name: Hashable, row: R | None) -> None:
        """None removes the row of that name, if there is one."""
        old = self.get(name)
        if old is not None:
            self._change(self._slots[name], old, row)
            if row is None:
                del self._slots[name]
        elif row is not None:
            if self._next_slot > 2 * len(self) + _SPARE_SLOTS:
                self.sort()
            self._slots[name], self._next_slot = self._next_slot, self._next_slot + 1
            self._change(self._slots[name], None, row)

    def sort(self) -> None:
        """Put the rows in order of time, and close the gaps that others left."""
        named = [(name, self._rows[slot]) for name, slot in self._slots.items()]
        in_order = sorted(named, key=lambda each: self._traits_of(each[1]).time)
        if in_order != named or self._next_slot > len(named):
            self._empty()
            for name, row in in_order:
                self.put(name, row)

    def _change(self, slot: int, old: R | None, new: R | None) -> None:
        before, after = (_NO_TRAITS if row is None else self._traits_of(row) for row in (old, new))
        for facets, step in ((before.facets, -1), (after.facets, 1)):
            self._bitmaps.flip(facets.items(), slot)
            for facet, value in facets.items():
                self._values[facet][value] += step
                if not self._values[facet][value]:
                    del self._values[facet][value]
        if before.text != after.text:
            self._bitmaps.flip((*enumerate(before.text), *enumerate(after.text)), slot)
            self._longest_text = max(self._longest_text, len(after.text))
        if old is None or new is None:
            self._bitmaps.flip([_TAKEN], slot)
        if new is None:
            del self._rows[slot]
        else:
            self._rows[slot] = new

    def having(self, facet: str, values: Iterable[str] | None) -> int:
        """The rows with any of these values. None selects every row."""
        if values is None:
            return self._bitmaps[_TAKEN]
        selection = 0
        for value in values:
            selection |= self._bitmaps[facet, value]
        return selection

    def containing(self, word: str, among: int) -> int:
        found, bitmap = 0, cache(self._bitmaps.__getitem__)
        for start in range(self._longest_text - len(word) + 1):
            matching = among & ~found
            for letter in enumerate(word, start):
                if not (matching := matching & bitmap(letter)):
                    break
            found |= matching
        return found

    def variety(self, facet: str) -> int:
        return len(self._values[facet])

    def counts(self, facet: str, among: int) -> dict[str, int]:
        """By value, in order. Values that no row of the selection has are left out."""
        counts = ((value, (self._bitmaps[facet, value] & among).bit_count()) for value in sorted(self._values[facet]))
        return {value: count for value, count in counts if count}

    def newest(self, selection: int, count: int, skip: int = 0) -> list[R]:
        selection &= (1 << self._boundary(selection, skip)) - 1
        rows: list[R] = []
        while selection and len(rows) < count:
            slot = selection.bit_length() - 1
            rows.append(self._rows[slot])
            selection ^= 1 << slot
        return rows

    def oldest(self, selection: int, count: int, skip: int = 0) -> list[R]:
        left = max(selection.bit_count() - skip, 0)
        return self.newest(selection, min(count, left), max(left - count, 0))[::-1]

    def _boundary(self, selection: int, newer: int) -> int:
        """The first slot from which on no more than `newer` rows are selected."""
        return bisect_left(range(self._next_slot), True, key=lambda slot: (selection >> slot).bit_count() <= newer)
