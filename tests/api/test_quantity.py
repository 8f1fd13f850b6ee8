from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pumice.api.quantity import QuantityError, format_nanos, nanos, value

UNIT = 10**9

AMOUNTS = {
    "a plain number": ("2", 2 * UNIT),
    "a JSON integer": (2, 2 * UNIT),
    "a JSON fraction is read as it is written": (0.1, UNIT // 10),
    "a small JSON number with an exponent": (1e-07, 100),
    "thousandths": ("250m", UNIT // 4),
    "a binary suffix": ("1.5Gi", 1536 * 2**20 * UNIT),
    "no digit before the point": (".5", UNIT // 2),
    "no digit after the point": ("1.", UNIT),
    "E alone is exa": ("1E", 10**18 * UNIT),
    "E with digits is an exponent": ("1E3", 1000 * UNIT),
    "Ei is exbi": ("1Ei", 2**60 * UNIT),
    "a zero exponent": ("7e0", 7 * UNIT),
    "a sign": ("+1k", 1000 * UNIT),
    "surrounding space is dropped": (" 1 ", UNIT),
    "more digits than a float holds": ("9007199254740993", 9007199254740993 * UNIT),
    "finer than a nano is rounded up": ("0.1n", 1),
    "negatives are rounded away from zero": ("-0.1n", -1),
}

NOT_QUANTITIES = ["", ".", "1K", "1ki", "1 Gi", "Gi", "1e", "1e1.5", "1mm", "--1", "0x10", "1_000", "\u0661", "1e65"]
NOT_QUANTITIES += ["1e999999999", "1" * 65, float("inf"), float("nan"), True, None, [1], {}]


@pytest.mark.parametrize(("quantity", "want"), AMOUNTS.values(), ids=list(AMOUNTS))
def test_nanos(quantity, want):
    assert nanos(quantity) == want


@pytest.mark.parametrize("quantity", NOT_QUANTITIES, ids=repr)
def test_what_is_not_a_quantity_is_refused(quantity):
    with pytest.raises(QuantityError):
        nanos(quantity)


def test_an_integer_too_long_to_print_is_refused():
    with pytest.raises(QuantityError, match="at most 64"):
        nanos(10**10_000)


@pytest.mark.parametrize(("quantity", "units"), [("100m", 1), ("1001u", 1), ("-1.5", -2), ("0", 0)])
def test_coarser_values_round_away_from_zero(quantity, units):
    assert value(quantity) == units


@pytest.mark.parametrize(
    ("quantity", "binary", "want"),
    [
        ("1.5Gi", True, "1536Mi"),
        ("1.5", False, "1500m"),
        ("1000", False, "1k"),
        ("2000", True, "2000"),
        ("0.5", True, "500m"),
        ("-1024", True, "-1Ki"),
        ("0Gi", True, "0"),
    ],
)
def test_canonical_text(quantity, binary, want):
    assert format_nanos(nanos(quantity), binary) == want


@given(st.integers(-(10**30), 10**30), st.integers(0, 20), st.booleans())
def test_formatting_loses_nothing(mantissa, zeros, binary):
    amount = mantissa * 10**zeros
    assert nanos(format_nanos(amount, binary)) == amount


@given(st.decimals(0, 10**9, places=12), st.sampled_from([("", 1), ("m", Fraction(1, 1000)), ("Mi", 2**20)]))
def test_parsing_agrees_with_exact_arithmetic(number: Decimal, suffix):
    exact = Fraction(number) * suffix[1] * UNIT
    assert 0 <= nanos(f"{number:f}{suffix[0]}") - exact < 1


@given(st.text("0123456789.+-eEiKkMm ", max_size=12))
def test_any_text_is_an_amount_or_a_quantity_error(text):
    try:
        amount = nanos(text)
    except QuantityError:
        return
    assert isinstance(amount, int)
