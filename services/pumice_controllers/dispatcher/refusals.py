"""Which members have lately refused which job. Each is tried again, later each time."""

import asyncio
from collections import Counter
from collections.abc import Callable

from pumice.api.objects import Key
from pumice.kube.pacing import doubling_delay

_FIRST_SECONDS, _LONGEST_SECONDS = 1.0, 120.0
_LONGEST_REASON = 300


class Refusals:
    def __init__(self, on_change: Callable[[Key], None]) -> None:
        self._on_change = on_change
        self._current: dict[Key, dict[str, str]] = {}
        self._counts: dict[Key, Counter[str]] = {}

    def of(self, job: Key) -> dict[str, str]:
        return self._current.get(job, {})

    def note(self, job: Key, member: str, why: str) -> None:
        current, counts = self._current.setdefault(job, {}), self._counts.setdefault(job, Counter())
        current[member] = why[:_LONGEST_REASON]
        counts[member] += 1

        def expire() -> None:
            if current.pop(member, None):
                self._on_change(job)

        asyncio.get_running_loop().call_later(doubling_delay(counts[member], _FIRST_SECONDS, _LONGEST_SECONDS), expire)
        self._on_change(job)

    def forget(self, job: Key) -> None:
        self._current.pop(job, None)
        self._counts.pop(job, None)
