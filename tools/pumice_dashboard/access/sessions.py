"""Who is signed in. Tokens stay in this process's memory; a browser holds only a random key."""

import secrets
from collections import Counter
from dataclasses import dataclass
from typing import Generic, TypeVar

from pumice_dashboard.access.memory import Clock

T = TypeVar("T")

MOST_SESSIONS = 500
LONGEST_SECONDS = 12 * 3600.0
IDLE_SECONDS = 3600.0


@dataclass
class _Session(Generic[T]):
    user: str
    content: T
    opened_at: float
    used_at: float


class Sessions(Generic[T]):
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._sessions: dict[str, _Session[T]] = {}

    def __len__(self) -> int:
        return len(self._sessions)

    def open(self, user: str, content: T) -> str:
        """When there are too many, the user with the most loses one, so that nobody can crowd the others out."""
        self.close_expired()
        if len(self._sessions) >= MOST_SESSIONS:
            sessions = self._sessions
            counts = Counter([user, *(session.user for session in sessions.values())])
            self.close(min(sessions, key=lambda key: (-counts[sessions[key].user], sessions[key].used_at)))
        key, now = secrets.token_urlsafe(), self._clock()
        self._sessions[key] = _Session(user, content, now, now)
        return key

    def use(self, key: str) -> T | None:
        session = self._sessions.get(key)
        if session is None or self._has_expired(session):
            self.close(key)
            return None
        session.used_at = self._clock()
        return session.content

    def close(self, key: str) -> None:
        self._sessions.pop(key, None)

    def close_expired(self) -> None:
        self._sessions = {key: session for key, session in self._sessions.items() if not self._has_expired(session)}

    def _has_expired(self, session: _Session[T]) -> bool:
        now = self._clock()
        return now - session.opened_at >= LONGEST_SECONDS or now - session.used_at >= IDLE_SECONDS
