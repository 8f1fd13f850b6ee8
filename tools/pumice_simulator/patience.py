"""How long a run goes on when nothing is left to happen but the scheduler's own timers, which may never stop."""

from pumice_scheduler.engine.configuration import Configuration

# Holds lapse within this time. A first reservation does not come in it, and could drain nothing: no pod will end.
_SHORT_SECONDS = 20 * 60.0
# Any daily window has come round by then. A single timer that is further off is still waited for.
_LONG_SECONDS, _LONG_WAKINGS = 25 * 3600.0, 100
_GO_BY_THE_CLOCK = frozenset(("sla", "tdm", "cdp"))


class Patience:
    def __init__(self, configuration: Configuration, *, has_end: bool) -> None:
        """`has_end`: whether the run was given a time at which to end."""
        self._is_long = has_end or any(each.name in _GO_BY_THE_CLOCK for tier in configuration.tiers for each in tier)
        self._last_event, self._wakings = 0.0, 0

    def is_spent(self, last_event: float, next_timer: float) -> bool:
        """Ask before each timer."""
        self._wakings = self._wakings + 1 if last_event == self._last_event else 0
        self._last_event = last_event
        if self._is_long:
            return self._wakings > _LONG_WAKINGS and next_timer > last_event + _LONG_SECONDS
        return next_timer > last_event + _SHORT_SECONDS

    def note(self) -> str:
        span = "a day" if self._is_long else "20 minutes"
        return f"The run ended while jobs waited: only the scheduler's timers were left, and changed nothing for {span}"
