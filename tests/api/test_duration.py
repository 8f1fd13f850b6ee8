import pytest
from hypothesis import given
from hypothesis import strategies as st

from pumice.api.duration import format_duration, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("0", 0), ("90s", 90), ("1h30m", 5400), ("1.5h", 5400), (".5s", 0.5), ("-2m", -120), ("+1ms", 0.001)]
    + [(f"1{micro}s", 1e-6) for micro in "u\u00b5\u03bc"],
)
def test_parse(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a duration"),
        ("soon", "not a duration"),
        ("s1", "not a duration"),
        ("--1s", "not a duration"),
        ("30", "without a unit"),
        ("1h30", "without a unit"),
        ("1d", "unknown unit 'd'"),
        ("1 s", "unknown unit ' s'"),
        ("9999999h", "292 years"),
        ("1s" * 1000, "at most 64"),
    ],
    ids=lambda value: value[:20],
)
def test_the_error_names_the_fault(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_duration(text)


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0, "0s"), (90, "1m30s"), (5400, "1h30m0s"), (3600, "1h0m0s"), (10.5, "10.5s"), (0.25, "250ms"), (-60, "-1m0s")],
)
def test_format(seconds, text):
    assert format_duration(seconds) == text


@given(st.integers(-(10**14), 10**14))
def test_formatting_loses_nothing(nanoseconds):
    assert parse_duration(format_duration(nanoseconds / 10**9)) == nanoseconds / 10**9
