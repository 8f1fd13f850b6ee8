"""Daily windows, read off the wall clock of a time zone."""

import math
import re
from collections.abc import Mapping
from datetime import datetime, tzinfo
from typing import NamedTuple, Self

_WINDOW = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9]) *- *(?:([01]?[0-9]|2[0-3]):([0-5][0-9])|24:00)")
_DAY_MINUTES = 24 * 60
# A window that lies wholly in the hour that a change of the clocks skips comes again only a day later.
_LONGEST_LULL_MINUTES = 3 * _DAY_MINUTES


class Window(NamedTuple):
    text: str
    start: int
    """The minute of the day."""
    minutes: int

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """An end that is not after the start is on the next day."""
        if not (match := _WINDOW.fullmatch(text)):
            return None
        start_hour, start_minute, end_hour, end_minute = map(int, match.groups("0"))
        start, end = start_hour * 60 + start_minute, end_hour * 60 + end_minute
        return cls(text, start, (end - start) % _DAY_MINUTES or _DAY_MINUTES)

    def covers(self, minute_of_day: int) -> bool:
        return (minute_of_day - self.start) % _DAY_MINUTES < self.minutes


class Timetable:
    """Which zones are open, as of the last `advance`."""

    def __init__(self, windows: Mapping[str, Window], time_zone: tzinfo | None) -> None:
        """Without a time zone it goes by the process's own."""
        self.windows, self._time_zone = windows, time_zone
        self.open: frozenset[str] = frozenset()
        self.next_change = -math.inf
        self._since = -math.inf

    @property
    def closed(self) -> list[str]:
        return [zone for zone in self.windows if zone not in self.open]

    def advance(self, now: float) -> bool:
        """Returns whether any zone has opened or closed. The clock may also have been set back."""
        if self._since <= now < self.next_change:
            return False
        before, minute = self.open, int(now // 60)
        self.open, self._since = self._open_in(minute), minute * 60
        # Trying each minute is right whatever the clocks do meanwhile, and is needed only once per change.
        later = range(minute + 1, minute + _LONGEST_LULL_MINUTES)
        self.next_change = next((each * 60 for each in later if self._open_in(each) != self.open), math.inf)
        return self.open != before

    def _open_in(self, epoch_minute: int) -> frozenset[str]:
        # While an hour is repeated the clock is taken to stand still, so that no window opens or closes twice.
        while (clock := datetime.fromtimestamp(epoch_minute * 60, self._time_zone)).fold:
            epoch_minute -= 1
        minute_of_day = clock.hour * 60 + clock.minute
        return frozenset(zone for zone, window in self.windows.items() if window.covers(minute_of_day))
