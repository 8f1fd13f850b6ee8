"""The schedules of CronJobs, and when they are due. Times are Unix seconds.

The grammar is read here because cronsim's differs from Volcano's: it has no `?`, takes `L`, `#` and weekday 7, and
thinks that `*/2` leaves a day field unrestricted. cronsim is given plain lists, and walks the calendar.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple, Protocol
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from pumice.api.duration import parse_duration

MAX_LENGTH = 1024
_MAX_ZONE_LENGTH = 255
_DAY = 86400
_EVERY = "@every "
_DESCRIPTORS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}


class Overdue(NamedTuple):
    latest: int
    runs: int


class Schedule(Protocol):
    """`since` is the last due time that was dealt with. A `zone` of None is this process's own."""

    @property
    def fires(self) -> bool:
        """False for a date that does not exist, such as 30 February. The other methods need it to be true."""

    def upcoming(self, since: int, now: int, zone: tzinfo | None) -> int:
        """The first due time after both `since` and `now`."""

    def overdue(self, since: int, now: int, zone: tzinfo | None, most: int) -> Overdue | None:
        """The last due time after `since` and up to `now`, and how many there are, counted no further than `most`."""


@dataclass(frozen=True)
class Interval:
    """`@every`: counts from the last due time, whatever the clocks show."""

    seconds: int
    fires = True

    def upcoming(self, since: int, now: int, zone: tzinfo | None) -> int:
        return since + (max(now - since, 0) // self.seconds + 1) * self.seconds

    def overdue(self, since: int, now: int, zone: tzinfo | None, most: int) -> Overdue | None:
        runs = (now - since) // self.seconds
        return Overdue(since + runs * self.seconds, min(runs, most)) if runs > 0 else None


@dataclass(frozen=True)
class Calendar:
    """Five cron fields, matched against the clock on the wall."""

    expression: str
    # A rhythm, such as every hour, carries on through a change of the clocks. A time of day comes once a day.
    is_rhythm: bool

    @property
    def fires(self) -> bool:
        try:
            CronSim(self.expression, datetime.fromtimestamp(0, UTC))
        except CronSimError:
            return False
        return True

    def upcoming(self, since: int, now: int, zone: tzinfo | None) -> int:
        after, found = max(since, now), []
        for instants in self._walk(after + min(_offsets_near(after, zone)), zone, reverse=False):
            found += [instant for instant in instants if instant > after]
            if instants[0] > after:
                break
        return min(found)

    def overdue(self, since: int, now: int, zone: tzinfo | None, most: int) -> Overdue | None:
        found: set[int] = set()
        for instants in self._walk(now + max(_offsets_near(now, zone)) + 1, zone, reverse=True):
            found.update(instant for instant in instants if since < instant <= now)
            if instants[-1] <= since or (instants[-1] <= now and len(found) >= most):
                break
        return Overdue(max(found), min(len(found), most)) if found else None

    def _walk(self, wall_seconds: int, zone: tzinfo | None, *, reverse: bool) -> Iterator[list[int]]:
        """For each matching reading of the clock beyond `wall_seconds`, the instants at which it is due."""
        start = datetime.fromtimestamp(wall_seconds, UTC).replace(tzinfo=None)
        for wall in CronSim(self.expression, start, reverse=reverse):
            instants = _instants(wall, zone)
            if not self.is_rhythm:
                yield instants[:1] or [_end_of_gap(wall, zone)]
            elif instants:
                yield instants


def _instants(wall: datetime, zone: tzinfo | None) -> list[int]:
    """When the clock shows `wall`: never in a skipped hour, and twice in a repeated one."""
    first, second = (int(wall.replace(tzinfo=zone, fold=fold).timestamp()) for fold in (0, 1))
    return [] if second < first else sorted({first, second})


def _end_of_gap(wall: datetime, zone: tzinfo | None) -> int:
    while not (instants := _instants(wall, zone)):
        wall += timedelta(minutes=1)
    return instants[0]


def _offsets_near(instant: int, zone: tzinfo | None) -> list[int]:
    moments = (datetime.fromtimestamp(instant + shift, UTC).astimezone(zone) for shift in (-_DAY, 0, _DAY))
    return [int((moment.utcoffset() or timedelta()).total_seconds()) for moment in moments]


@dataclass(frozen=True)
class _Field:
    title: str
    low: int
    high: int
    names: tuple[str, ...] = ()

    def expand(self, text: str) -> str:
        """`*` if the field restricts nothing, else a list of numbers."""
        items = [self._item(item) for item in text.split(",") if item]
        if not items:
            raise ValueError(f"the {self.title} field {text!r} is empty")
        if any(is_star for _, is_star in items):
            return "*"
        return ",".join(map(str, sorted({value for values, _ in items for value in values})))

    def _item(self, item: str) -> tuple[range, bool]:
        span, has_step, step_text = item.partition("/")
        step = _number(step_text) if has_step else 1
        if not step:
            raise ValueError(f"the step of {self.title} {item!r} must be a positive number")
        first, has_end, last = span.partition("-")
        if first in ("*", "?"):
            return range(self.low, self.high + 1, step), step == 1
        start = self._value(first)
        end = self._value(last) if has_end else self.high if has_step else start
        if end < start:
            raise ValueError(f"the {self.title} range {item!r} ends before it begins")
        return range(start, end + 1, step), False

    def _value(self, text: str) -> int:
        value = self.names.index(text.lower()) + self.low if text.lower() in self.names else _number(text)
        if value is None or not self.low <= value <= self.high:
            names = f" or {self.names[0]}-{self.names[-1]}" if self.names else ""
            raise ValueError(f"the {self.title} must be {self.low}-{self.high}{names}, not {text!r}")
        return value


def _number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"\+?[0-9]{1,18}", text) else None


_FIELDS = (
    _Field("minute", 0, 59),
    _Field("hour", 0, 23),
    _Field("day of month", 1, 31),
    _Field("month", 1, 12, ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")),
    _Field("day of week", 0, 6, ("sun", "mon", "tue", "wed", "thu", "fri", "sat")),
)


def parse_schedule(text: str) -> Schedule:
    """Raises ValueError, which names the fault. A schedule that can never be due is valid: see `Schedule.fires`."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"a schedule may have at most {MAX_LENGTH} characters")
    if text.startswith(_EVERY):
        return Interval(max(int(parse_duration(text.removeprefix(_EVERY))), 1))
    if text.startswith("@") and text not in _DESCRIPTORS:
        raise ValueError(f"{text!r} is none of {', '.join(_DESCRIPTORS)} and @every <duration>")
    parts = _DESCRIPTORS.get(text, text).split()
    if len(parts) != len(_FIELDS):
        titles = ", ".join(field.title for field in _FIELDS)
        raise ValueError(f"expected exactly {len(_FIELDS)} fields ({titles}), found {len(parts)}")
    fields = [field.expand(part) for field, part in zip(_FIELDS, parts, strict=True)]
    every_hour = fields[1] in ("*", ",".join(map(str, range(24))))
    return Calendar(" ".join(fields), is_rhythm=every_hour or parts[0].startswith(("*", "?")))


def load_zone(name: str) -> ZoneInfo:
    """Raises ValueError for a name that is not in the IANA time zone database."""
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError, ImportError, TypeError, RecursionError):
        raise ValueError(f"unknown time zone {name[:_MAX_ZONE_LENGTH]!r}; use a name such as Europe/Berlin") from None
