"""Sets of replica indexes as short text. Both forms are stored on jobs, so they must stay readable for good."""

import re
from collections.abc import Collection, Iterator

# Kubernetes' own limit for an Indexed Job.
MAX_INDEXES = 100_000

_RANGE = re.compile(r"([0-9]{1,6})(?:-([0-9]{1,6}))?")
_BITMAP = re.compile(rf"x[0-9a-f]{{1,{MAX_INDEXES // 4}}}")


def format_indexes(indexes: Collection[int]) -> str:
    """Ranges such as `0-3,7`, or `x` and a hexadecimal bitmap where scattered indexes make that much shorter."""
    ordered = sorted(indexes)
    ranges = ",".join(str(first) if first == last else f"{first}-{last}" for first, last in _runs(ordered))
    if len(ranges) <= 64 or len(ranges) <= ordered[-1] // 4:
        return ranges
    bits = ["0"] * (ordered[-1] + 1)
    for index in ordered:
        bits[index] = "1"
    return f"x{int(''.join(reversed(bits)), 2):x}"


def parse_indexes(text: str) -> list[int]:
    """The indexes in ascending order. Raises ValueError for text that `format_indexes` would not write."""
    if _BITMAP.fullmatch(text):
        return [index for index, bit in enumerate(reversed(f"{int(text[1:], 16):b}")) if bit == "1"]
    indexes: list[int] = []
    for part in text.split(",") if text else ():
        match = _RANGE.fullmatch(part)
        if not match:
            raise ValueError(f"{part[:20]!r} is not an index or a range")
        first, last = int(match[1]), int(match[2] or match[1])
        if not (indexes[-1] if indexes else -1) < first <= last < MAX_INDEXES:
            raise ValueError(f"{part!r} is out of order or beyond {MAX_INDEXES}")
        indexes.extend(range(first, last + 1))
    return indexes


def _runs(ordered: list[int]) -> Iterator[tuple[int, int]]:
    start = 0
    for position, index in enumerate(ordered):
        if position + 1 == len(ordered) or ordered[position + 1] != index + 1:
            yield ordered[start], index
            start = position + 1
