"""Kubernetes' quantities and semantic versions in CEL. The library has no opaque values, so they are tagged bytes."""

import re
from collections.abc import Callable

from pumice.api.quantity import NANOS_PER_UNIT, nanos

_QUANTITY, _SEMVER = b"quantity ", b"semver "
_NUMBER = r"(0|[1-9][0-9]{0,18})"
_IDENTIFIERS = r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*"
_VERSION = re.compile(rf"({_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-({_IDENTIFIERS}))?)(?:\+{_IDENTIFIERS})?")
_INT64 = range(-(2**63), 2**63)


def of_nanos(amount: int) -> bytes:
    return b"%b%d" % (_QUANTITY, amount)


def quantity(text: str) -> bytes:
    return of_nanos(nanos(text))


def semver(text: str, normalize: bool = False) -> bytes:
    """Without the build metadata, so that equal versions are equal bytes."""
    if not (match := _VERSION.fullmatch(_normalized(text) if normalize else text)):
        raise ValueError(f"{text[:64]!r} is not a semantic version such as 1.2.3")
    return _SEMVER + match[1].encode()


def succeeds(parse: Callable[..., bytes], *arguments: object) -> bool:
    try:
        parse(*arguments)
    except ValueError:
        return False
    return True


def compare(one: bytes, other: bytes) -> int:
    if one.startswith(_SEMVER):
        this, that = _precedence(one), _precedence(other)
        return (this > that) - (this < that)
    return sign(of_nanos(_nanos(one) - _nanos(other)))


def sign(value: bytes) -> int:
    return (_nanos(value) > 0) - (_nanos(value) < 0)


def add(one: bytes, other: bytes | int, times: int = 1) -> bytes:
    return of_nanos(_nanos(one) + times * (other * NANOS_PER_UNIT if isinstance(other, int) else _nanos(other)))


def is_integer(value: bytes) -> bool:
    whole, rest = divmod(_nanos(value), NANOS_PER_UNIT)
    return not rest and whole in _INT64


def as_integer(value: bytes) -> int:
    if not is_integer(value):
        raise ValueError("the quantity is not an integer")
    return _nanos(value) // NANOS_PER_UNIT


def as_float(value: bytes) -> float:
    return _nanos(value) / NANOS_PER_UNIT


def version_part(value: bytes, index: int) -> int:
    return _precedence(value)[0][index]


def _nanos(value: bytes) -> int:
    if not value.startswith(_QUANTITY):
        raise ValueError("a quantity is needed")
    return int(value[len(_QUANTITY) :])


def _precedence(value: bytes) -> tuple[tuple[int, ...], bool, list[tuple[bool, int, str]]]:
    if not (value.startswith(_SEMVER) and (match := _VERSION.fullmatch(value[len(_SEMVER) :].decode()))):
        raise ValueError("a semantic version is needed")
    labels = match[5].split(".") if match[5] else []
    ranks = [(False, int(each), "") if each.isdecimal() else (True, 0, each) for each in labels]
    return (int(match[2]), int(match[3]), int(match[4])), not labels, ranks


def _normalized(text: str) -> str:
    """`v1.02` becomes `1.2.0`."""
    core, *rest = re.split(r"(?=[-+])", text.removeprefix("v"), maxsplit=1)
    parts = [part.lstrip("0") or part[:1] for part in core.split(".")]
    return ".".join(parts + ["0"] * (3 - len(parts))) + "".join(rest)
