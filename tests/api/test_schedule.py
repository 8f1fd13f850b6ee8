import random
import time
from datetime import UTC, datetime

import pytest

from pumice.api.schedule import load_zone, parse_schedule


def at(text):
    return int(datetime.fromisoformat(text).timestamp())


def due_times(text, start, count, zone=UTC):
    schedule, times = parse_schedule(text), [at(start)]
    for _ in range(count):
        times.append(schedule.upcoming(times[-1], times[-1], zone))
    return times[1:]


# From Thursday 1 January 2026.
GRAMMAR = {
    "* * * * *": ["01-01T00:01", "01-01T00:02"],
    "? ? ? ? ?": ["01-01T00:01", "01-01T00:02"],
    "  5,,50\t3 * * * ": ["01-01T03:05", "01-01T03:50", "01-02T03:05"],
    "10-30/20 0 * * *": ["01-01T00:10", "01-01T00:30", "01-02T00:10"],
    "45/10 0 * * *": ["01-01T00:45", "01-01T00:55", "01-02T00:45"],
    "0 0 1 Feb-MAR ?": ["02-01T00:00", "03-01T00:00"],
    "0 0 ? * sun,6": ["01-03T00:00", "01-04T00:00", "01-10T00:00"],
    "0 0 * * 5/2": ["01-02T00:00", "01-09T00:00"],
    "0 0 7 * mon": ["01-05T00:00", "01-07T00:00", "01-12T00:00"],
    "0 0 */10 * mon": ["01-05T00:00", "01-11T00:00", "01-12T00:00"],
    "0 0 */1 * mon": ["01-05T00:00", "01-12T00:00"],
    "0 0 1-31 * mon": ["01-02T00:00", "01-03T00:00"],
    "0 0 30 2 mon": ["02-02T00:00"],
    "@hourly": ["01-01T01:00"],
    "@daily": ["01-02T00:00"],
    "@midnight": ["01-02T00:00"],
    "@weekly": ["01-04T00:00"],
    "@monthly": ["02-01T00:00"],
    "@every 1h30m": ["01-01T01:30", "01-01T03:00"],
    "@every 2500ms": ["01-01T00:00:02", "01-01T00:00:04"],
    "@every 1ms": ["01-01T00:00:01"],
}


@pytest.mark.parametrize(("text", "want"), GRAMMAR.items())
def test_grammar(text, want):
    assert due_times(text, "2026-01-01T00:00Z", len(want)) == [at(f"2026-{each}Z") for each in want]


@pytest.mark.parametrize(
    ("text", "want"), [("@yearly", "2097-01-01"), ("@annually", "2097-01-01"), ("0 0 29 2 *", "2104-02-29")]
)
def test_dates_years_away(text, want):
    assert due_times(text, "2096-03-01T00:00Z", 1) == [at(f"{want}T00:00Z")]


REFUSALS = {
    "": "found 0",
    "0 * * * * *": "exactly 5 fields",
    "60 * * * *": "minute must be 0-59",
    "-1 * * * *": "minute must be 0-59",
    "\N{ARABIC-INDIC DIGIT ONE} * * * *": "minute must be 0-59",
    "* 24 * * *": "hour must be 0-23",
    "* * 0 * *": "day of month must be 1-31",
    "* * L * *": "day of month must be 1-31",
    "* * * january *": "month must be 1-12 or jan-dec",
    "* * * * 7": "day of week must be 0-6",
    "* * * * 1#2": "day of week must be 0-6",
    "* * * * fri-mon": "ends before it begins",
    "*/0 * * * *": "positive number",
    "*/2/2 * * * *": "positive number",
    ", * * * *": "is empty",
    "@reboot": "none of @yearly",
    "@every 1d": "unknown unit",
    "1," * 600: "at most 1024 characters",
}


@pytest.mark.parametrize(("text", "message"), REFUSALS.items(), ids=[text[:20] for text in REFUSALS])
def test_a_fault_is_named(text, message):
    with pytest.raises(ValueError, match=message):
        parse_schedule(text)


@pytest.mark.parametrize(("text", "fires"), [("0 0 30 2 *", False), ("0 0 31 4,6 ?", False), ("0 0 29 2 *", True)])
def test_a_date_that_never_comes_is_valid_but_does_not_fire(text, fires):
    assert parse_schedule(text).fires is fires


@pytest.mark.parametrize(
    "name", ["Mars/Olympus", "", "Europe", "../etc/passwd", "/etc/localtime", "a" * 5000], ids=lambda name: name[:20]
)
def test_an_unknown_zone_is_a_value_error(name):
    with pytest.raises(ValueError, match="unknown time zone"):
        load_zone(name)


CLOCK_CHANGES = {
    "a skipped time of day comes when the clocks jump": (
        ("30 2 * * *", "Europe/Berlin"),
        ["03-28T02:30+01", "03-29T03:00+02", "03-30T02:30+02"],
    ),
    "two skipped times make one run": (("0,30 2 * * *", "Europe/Berlin"), ["03-29T03:00+02", "03-30T02:00+02"]),
    "a repeated time of day comes the first time": (
        ("30 2 * * *", "Europe/Berlin"),
        ["10-24T02:30+02", "10-25T02:30+02", "10-26T02:30+01"],
    ),
    "an hourly run has no skipped hour to make up": (
        ("30 * * * *", "Europe/Berlin"),
        ["03-29T01:30+01", "03-29T03:30+02"],
    ),
    "an hourly run comes in both repeated hours": (
        ("30 * * * *", "Europe/Berlin"),
        ["10-25T02:30+02", "10-25T02:30+01", "10-25T03:30+01"],
    ),
    "so do steps of minutes": (
        ("*/30 2 * * *", "Europe/Berlin"),
        ["10-25T02:00+02", "10-25T02:30+02", "10-25T02:00+01", "10-25T02:30+01", "10-26T02:00+01"],
    ),
    "a day without a midnight": (("@daily", "America/Havana"), ["03-07T00:00-05", "03-08T01:00-04", "03-09T00:00-04"]),
    "a jump of half an hour": (
        ("15 2 * * *", "Australia/Lord_Howe"),
        ["10-03T02:15+10:30", "10-04T02:30+11", "10-05T02:15+11"],
    ),
}


@pytest.mark.parametrize(("given", "times"), CLOCK_CHANGES.values(), ids=list(CLOCK_CHANGES))
def test_changes_of_the_clocks(given, times):
    first, *rest = (f"2026-{each}" for each in times)
    assert due_times(given[0], first, len(rest), load_zone(given[1])) == [at(each) for each in rest]


def test_without_a_zone_the_process_has_its_own(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        got = [due_times("30 2 * * *", start, 2, None) for start in ("2026-03-28T12:00Z", "2026-10-24T12:00Z")]
    time.tzset()
    assert got == [
        [at("2026-03-29T03:00+02"), at("2026-03-30T02:30+02")],
        [at("2026-10-25T02:30+02"), at("2026-10-26T02:30+01")],
    ]


def test_looking_back_finds_the_times_that_looking_ahead_does():
    chance = random.Random(1)
    changes = [
        ("Europe/Berlin", "2026-03-29T01:00Z"),
        ("Europe/Berlin", "2026-10-25T01:00Z"),
        ("America/Havana", "2026-11-01T05:00Z"),
        ("Australia/Lord_Howe", "2026-04-04T15:00Z"),
        ("Pacific/Apia", "2011-12-30T10:00Z"),
    ]
    for _ in range(150):
        name, change = chance.choice(changes)
        text = f"{chance.choice(['0', '15,45', '*/20'])} {chance.choice(['*', '0', '2', '1-3', '*/2'])} * * *"
        schedule, zone = parse_schedule(chance.choice([text, text, text, "@every 50m"])), load_zone(name)
        since, now = sorted(at(change) + chance.randint(-40, 40) * 300 for _ in range(2))
        times = [since]
        while (due := schedule.upcoming(times[-1], times[-1], zone)) <= now:
            times.append(due)
        assert schedule.upcoming(since, now, zone) == due
        want = (times[-1], min(len(times) - 1, 3)) if times[1:] else None
        assert schedule.overdue(since, now, zone, most=3) == want, (text, name, since, now)


@pytest.mark.parametrize("text", ["@every 1s", "* * * * *"])
def test_missed_runs_are_not_walked_through(text):
    now = at("9000-01-01T00:00Z")
    assert parse_schedule(text).overdue(0, now, load_zone("Europe/Berlin"), most=101) == (now, 101)
