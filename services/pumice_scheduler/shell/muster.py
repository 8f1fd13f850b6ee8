"""Lets the pods of a backlog appear before a scheduler that has just started places any of them.

Its first cycle admits many jobs at once, whose controllers then create pods side by side. Placed as they come, the
nodes would go to whichever job's pods came first, and not by priority or share.
"""

import asyncio
import time
from contextlib import suppress

from pumice.api.objects import Key
from pumice_scheduler.engine.decisions import Decision, GroupReport
from pumice_scheduler.engine.inputs import PodInfo

# How long after the last new pod the wait ends: when every group has its minimum, and when some may never get it.
_QUIET_SECONDS, _PATIENCE_SECONDS = 0.25, 1.5
_LONGEST_SECONDS = 5.0
# Further jobs are admitted in waves, a second apart, as those before them turn out not to fit.
_START_SECONDS = 10.0


class Muster:
    def __init__(self) -> None:
        self._lacking: dict[Key, int] = {}
        """By group, the pods of its minimum that have yet to appear."""
        self._news = asyncio.Event()
        self._ends: float | None = None

    def note_decision(self, decision: Decision) -> None:
        if isinstance(decision, GroupReport) and decision.urgent and decision.group.owned:
            self._lacking[decision.group.key] = decision.group.min_member

    def note_pod(self, pod: PodInfo) -> None:
        if self._lacking and (group := Key(pod.key.namespace, pod.group)) in self._lacking:
            self._lacking[group] -= 1
            self._news.set()

    async def wait(self) -> None:
        """Call it after each cycle. Unless the first admits several groups without pods, it always returns at once."""
        now = time.monotonic()
        if self._ends is None:
            self._ends = now + _START_SECONDS if len(self._lacking) > 1 else now
        with suppress(TimeoutError):
            while self._lacking and (left := min(self._ends, now + _LONGEST_SECONDS) - time.monotonic()) > 0:
                self._news.clear()
                await asyncio.wait_for(self._news.wait(), min(left, self._longest_silence()))
        self._lacking.clear()

    def _longest_silence(self) -> float:
        return _PATIENCE_SECONDS if max(self._lacking.values()) > 0 else _QUIET_SECONDS
