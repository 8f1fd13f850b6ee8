"""Keeps gangs from blocking each other on a namespace's ResourceQuota.

Pods count towards a quota from their creation, so two gangs that each got half of it would wait for ever. Of the jobs
that a quota has refused part of their gang, only one at a time keeps and creates pods. They take turns, since that one
may never fit.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from pumice.api.objects import Key

# A turn is long enough for the pods of the one before to go and for several tries, and longer for more pods to move.
TURN_SECONDS = 5.0
TURN_SECONDS_PER_POD = 0.1


class _Waiter(NamedTuple):
    key: Key
    refusal: str
    turn_seconds: float


@dataclass
class _Line:
    turn_began: float
    waiters: dict[str, _Waiter] = field(default_factory=dict)
    """By the job's UID. It is the first one's turn."""


class QuotaLines:
    def __init__(self, wake: Callable[[Key, float], None]) -> None:
        """`wake` is told to look at a job again after so many seconds."""
        self._wake = wake
        self._lines: dict[str, _Line] = {}

    def join(self, key: Key, uid: str, refusal: str, gang: int, now: float) -> None:
        line = self._lines.setdefault(key.namespace, _Line(now))
        is_new = uid not in line.waiters
        line.waiters[uid] = _Waiter(key, refusal, TURN_SECONDS + gang * TURN_SECONDS_PER_POD)
        if is_new and len(line.waiters) > 1:
            for waiter in (_first(line), line.waiters[uid]):
                self._wake(waiter.key, 0)

    def leave(self, key: Key, uid: str, now: float) -> None:
        line = self._lines.get(key.namespace)
        if line is None or uid not in line.waiters:
            return
        had_the_turn = next(iter(line.waiters)) == uid
        del line.waiters[uid]
        if not line.waiters:
            del self._lines[key.namespace]
        elif had_the_turn:
            self._begin_turn(line, now)

    def must_give_way(self, key: Key, uid: str, now: float) -> bool:
        """Asking ends a turn that is over."""
        line = self._lines.get(key.namespace)
        if line is None or uid not in line.waiters or len(line.waiters) == 1:
            return False
        if next(iter(line.waiters)) != uid:
            return True
        if (left := line.turn_began + line.waiters[uid].turn_seconds - now) > 0:
            self._wake(key, left)
            return False
        line.waiters[uid] = line.waiters.pop(uid)
        self._begin_turn(line, now)
        return True

    def refusal(self, key: Key, uid: str) -> str:
        """Why the job is in line, if it is."""
        line = self._lines.get(key.namespace)
        return line.waiters[uid].refusal if line and uid in line.waiters else ""

    def _begin_turn(self, line: _Line, now: float) -> None:
        line.turn_began = now
        self._wake(_first(line).key, 0)


def _first(line: _Line) -> _Waiter:
    return next(iter(line.waiters.values()))
