"""Kubernetes quantities, such as `1.5Gi` or `250m`, as exact integers of billionths (nanos)."""

import re
from functools import lru_cache

Quantity = str | int | float
"""A quantity as JSON carries it."""

NANOS_PER_UNIT = 10**9
NANOS_PER_MILLI = 10**6

# Far beyond any real amount, and small enough that no text can ask for an enormous integer.
MAX_LENGTH = 64
MAX_EXPONENT = 64

_DECIMAL_EXPONENTS = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY_EXPONENTS = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
_GRAMMAR = re.compile(
    r"(?P<sign>[+-]?)(?=\.?[0-9])(?P<whole>[0-9]*)(?:\.(?P<fraction>[0-9]*))?"
    r"(?:(?P<binary>[KMGTPE]i)|[eE](?P<exponent>[+-]?[0-9]+)|(?P<decimal>[numkMGTPE]?))"
)


class QuantityError(ValueError):
    """The value is not a Kubernetes quantity."""


def nanos(quantity: Quantity) -> int:
    """The amount in billionths. As in Kubernetes, anything finer is rounded away from zero."""
    if type(quantity) not in (str, int, float):
        raise QuantityError(f"a quantity must be a string or a number, not {type(quantity).__name__}")
    if isinstance(quantity, int) and abs(quantity) >= 10**MAX_LENGTH:
        raise QuantityError(f"a quantity may have at most {MAX_LENGTH} characters")
    return _parse(str(quantity))


def value(quantity: Quantity) -> int:
    """The amount in whole units, rounded away from zero."""
    return _divide_up(nanos(quantity), NANOS_PER_UNIT)


def format_nanos(amount: int, binary: bool = False) -> str:
    """The canonical text: a whole number with the largest suffix that loses nothing."""
    if amount == 0:
        return "0"
    units, remainder = divmod(amount, NANOS_PER_UNIT)
    if binary and remainder == 0 and abs(units) >= 1024:
        for suffix, exponent in reversed(_BINARY_EXPONENTS.items()):
            if units % (1 << exponent) == 0:
                return f"{units >> exponent}{suffix}"
        return str(units)
    steps = ((suffix, 10 ** (exponent + 9)) for suffix, exponent in reversed(_DECIMAL_EXPONENTS.items()))
    return next(f"{amount // step}{suffix}" for suffix, step in steps if amount % step == 0)


@lru_cache(maxsize=4096)
def _parse(text: str) -> int:
    if len(text) > MAX_LENGTH:
        raise QuantityError(f"a quantity may have at most {MAX_LENGTH} characters")
    match = _GRAMMAR.fullmatch(text.strip())
    if match is None:
        raise QuantityError(f"{text!r} is not a quantity such as 2, 500m or 1.5Gi")
    exponent = int(match["exponent"] or _DECIMAL_EXPONENTS[match["decimal"] or ""])
    if abs(exponent) > MAX_EXPONENT:
        raise QuantityError(f"the exponent of {text!r} is not between -{MAX_EXPONENT} and {MAX_EXPONENT}")
    fraction = match["fraction"] or ""
    digits = int(match["sign"] + match["whole"] + fraction) << _BINARY_EXPONENTS.get(match["binary"], 0)
    shift = exponent + 9 - len(fraction)
    scale: int = 10 ** abs(shift)
    return digits * scale if shift >= 0 else _divide_up(digits, scale)


def _divide_up(amount: int, divisor: int) -> int:
    return -(-amount // divisor) if amount > 0 else amount // divisor
