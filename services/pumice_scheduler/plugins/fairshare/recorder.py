"""Decides when the usage is stored: at once after a change, with a pause between two records, and rarely otherwise."""

import math
from collections.abc import Callable

from pumice_scheduler.engine.cycle import Action, Cycle
from pumice_scheduler.engine.reasons import Change
from pumice_scheduler.engine.usage import UsageRecord

REFRESH_SECONDS = 300.0
"""Between two records, while pods run and nothing changes."""
_PAUSE_SECONDS = 1.0
_PAUSE_SECONDS_PER_NAMESPACE = 0.002
"""A long record is written less often."""


class Recorder(Action):
    def __init__(self, take_record: Callable[[], UsageRecord]) -> None:
        self._take_record = take_record
        self._due, self._paused_until = math.inf, 0.0

    def note_change(self) -> None:
        self._due = min(self._due, self._paused_until)

    def run(self, cycle: Cycle) -> None:
        state = cycle.state
        if self._due <= state.now:
            record = self._take_record()
            # This has the backlog sorted anew, so it is not checked in every cycle.
            if list(record.used) != list(state.usage.used):
                state.announce(Change.ORDER)
            state.usage = record
            cycle.emit(record)
            self._paused_until = state.now + _PAUSE_SECONDS + _PAUSE_SECONDS_PER_NAMESPACE * len(record.used)
            self._due = state.now + REFRESH_SECONDS if record.held else math.inf
        if self._due < math.inf:
            state.alarms.set(Change.CYCLE, self._due)
