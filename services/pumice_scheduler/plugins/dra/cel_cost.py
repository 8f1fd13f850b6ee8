"""An upper bound on the work of one evaluation, from the syntax tree. The library itself limits only iterations.

A unit is about one operation. The tree is a `cel.expr.CheckedExpr`, of which too little is read to need protobuf.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import re2  # type: ignore[import-untyped]

LIMIT = 100_000

_CHARACTERS_PER_UNIT = 32
_CALLBACK = 30
_UNKNOWN_PATTERN = 20_000
_FORMATTED_ITEM = 1024
_CALLBACKS = frozenset(
    (
        *("quantity", "isQuantity", "sign", "isInteger", "asInteger", "asApproximateFloat", "add", "sub"),
        *("semver", "isSemver", "major", "minor", "patch", "compareTo", "isLessThan", "isGreaterThan"),
    )
)
_LOGIC = frozenset(("_&&_", "_||_", "!_", "@not_strictly_false", "size", "hasValue"))
_TESTS = frozenset(("_==_", "_!=_", "_<_", "_<=_", "_>_", "_>=_", "@in", "startsWith", "endsWith"))
_SEARCHES = frozenset(("contains", "indexOf", "lastIndexOf"))
_LOOKUPS = frozenset(("_[_]", "_[?_]", "_?._"))
_CHOICES = frozenset(("_?_:_", "or", "orValue", "value", "optional.of", "optional.ofNonZeroValue", "dyn"))

# The numbers of the fields in cel/expr/checked.proto and syntax.proto.
_ROOT = 4
_CONSTANT, _NAME, _SELECT, _CALL, _LIST, _MAP, _LOOP = range(3, 10)
_STRING, _BYTES = 6, 7

_Message = Mapping[int, list[bytes]]


class TooCostly(ValueError):
    pass


class _Size(NamedTuple):
    """Of a value: the most items or characters that it has, and the size of the largest item."""

    length: int
    item: "_Size | None" = None

    @property
    def part(self) -> "_Size":
        return self.item or _SCALAR

    @property
    def weight(self) -> int:
        return 1 + (self.length * self.item.weight if self.item else self.length // _CHARACTERS_PER_UNIT)


_SCALAR, _TEXT = _Size(1), _Size(64)
# Kubernetes allows a device 32 attributes and capacities, with values of 64 characters.
_DEVICE = _Size(4, _Size(32, _Size(32, _TEXT)))
_MAPS = _DEVICE, _DEVICE.part, _DEVICE.part.part


class Estimate:
    def __init__(self, serialized: bytes) -> None:
        """Raises TooCostly."""
        self.cost = 0
        self.keys: set[str] = set()
        """The texts and field names in the expression."""
        self.reads_only_keys = True
        """Whether it sees nothing of a device but through those, as it would with a loop or a computed key."""
        (checked,) = _read(serialized)[2]
        self._walk(_read(checked)[_ROOT][0], {"device": _DEVICE}, 1)

    def _spend(self, units: int) -> None:
        self.cost += units
        if self.cost > LIMIT:
            raise TooCostly(f"it may take more than {LIMIT:,} operations for one device")

    def _note_use(self, sizes: list[_Size]) -> list[_Size]:
        self.reads_only_keys &= not any(size is each for size in sizes for each in _MAPS)
        return sizes

    def _walk(self, node: bytes, scope: Mapping[str, _Size], times: int) -> _Size:
        self._spend(times)
        kind, (body,) = next((each for each in _read(node).items() if each[0] >= _CONSTANT), (_CONSTANT, [b""]))
        fields = _read(body)
        if kind == _CONSTANT:
            self.keys.update(text.decode() for text in fields[_STRING])
            return _Size(len(b"".join((*fields[_STRING], *fields[_BYTES]))))
        if kind == _NAME:
            return scope.get(fields[1][0].decode().lstrip("."), _SCALAR)
        if kind == _SELECT:
            self.keys.add(name := fields[2][0].decode())
            whole = self._walk(fields[1][0], scope, times)
            return _TEXT if whole is _DEVICE and name == "driver" else whole.part
        if kind == _CALL:
            return self._call(fields[2][0].decode(), [*fields[1], *fields[3]], scope, times)
        if kind == _LOOP:
            return self._loop(fields, scope, times)
        items = fields[1] if kind == _LIST else [part for entry in fields[2] for part in _key_and_value(entry)]
        return _Size(len(items), _largest(self._note_use([self._walk(item, scope, times) for item in items])))

    def _call(self, name: str, arguments: list[bytes], scope: Mapping[str, _Size], times: int) -> _Size:
        sizes = [self._walk(argument, scope, times) for argument in arguments]
        key = arguments[1] if name in _LOOKUPS else arguments[0] if name == "@in" else b""
        if not _read(key)[_CONSTANT]:
            self._note_use(sizes)
        if name in _LOGIC or not sizes:
            return _SCALAR
        if name in _LOOKUPS:
            return sizes[0].part
        if name in _CHOICES:
            return _largest(sizes)
        first, last = sizes[0], sizes[-1]
        if name in _TESTS:
            self._spend(times * (last.length * first.weight if name == "@in" else min(first.weight, last.weight)))
            return _SCALAR
        if name in _SEARCHES:
            self._spend(times * first.weight * sizes[1].weight)
            return _SCALAR
        if name == "matches":
            self._spend(times * first.weight * _pattern_cost(arguments[-1]))
            return _SCALAR
        if name in _CALLBACKS:
            self._spend(times * (_CALLBACK + first.length * (not first.item)))
            return _TEXT
        result = _result(name, sizes)
        self._spend(times * result.weight)
        return result

    def _loop(self, fields: _Message, scope: Mapping[str, _Size], times: int) -> _Size:
        """Every macro is a loop. `cel.bind` is one over nothing, with the bound value as its accumulator."""
        variable, accumulator = fields[1][0].decode(), fields[3][0].decode()
        items, start = self._walk(fields[2][0], scope, times), self._walk(fields[4][0], scope, times)
        end = start
        self._note_use([items])
        if items.length:
            inside = {**scope, variable: _largest([items.part, _TEXT]), accumulator: start}
            self._walk(fields[5][0], inside, times * items.length)
            step = self._walk(fields[6][0], inside, times * items.length)
            end = _Size(items.length * step.length, step.item) if step.item else step
        return self._walk(fields[7][0], {**scope, accumulator: end}, times)


def _result(name: str, sizes: list[_Size]) -> _Size:
    first = sizes[0]
    if name == "_+_":
        return _Size(first.length + sizes[1].length, _largest(sizes).item)
    if name == "replace":
        return _Size((first.length + 1) * (sizes[2].length + 1))
    if name == "split":
        return _Size(first.length + 1, _Size(first.length))
    if name == "join":
        return _Size(first.length * (first.part.length + sum(each.length for each in sizes[1:])))
    if name == "format":
        return _Size(first.length + sizes[1].weight * _FORMATTED_ITEM)
    return _Size(max(_TEXT.length, first.length * (2 if name.endswith("quote") else 1) + 2), first.item)


def _largest(sizes: list[_Size]) -> _Size:
    items = [each.item for each in sizes if each.item]
    return _Size(max((each.length for each in sizes), default=0), _largest(items) if items else None)


def _pattern_cost(node: bytes) -> int:
    """A pattern is compiled at each evaluation."""
    if not (texts := [text for constant in _read(node)[_CONSTANT] for text in _read(constant)[_STRING]]):
        return _UNKNOWN_PATTERN
    options = re2.Options()
    options.log_errors, options.max_mem = False, 2**19
    try:
        return _CALLBACK + int(re2.compile(texts[0], options).programsize)
    except re2.error as error:
        raise TooCostly(f"its regular expression cannot be used: {error.args[0].decode()[:80]}") from None


def _key_and_value(entry: bytes) -> list[bytes]:
    fields = _read(entry)
    return [*fields[3], *fields[4]]


def _read(message: bytes) -> _Message:
    """The fields that hold text or a message, by number."""
    fields: defaultdict[int, list[bytes]] = defaultdict(list)
    for number, value in _fields(message):
        fields[number].append(value)
    return fields


def _fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        if tag & 7 in (1, 5):
            at += 8 if tag & 7 == 1 else 4
            continue
        length, at = _varint(message, at)
        if tag & 7 == 2:
            yield tag >> 3, message[at : at + length]
            at += length


def _varint(message: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        value |= (message[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if message[at - 1] < 0x80:
            return value, at
