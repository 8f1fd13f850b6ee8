"""Answers of the API server that are used again for a moment."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, Generic, TypeVar

T = TypeVar("T")
Clock = Callable[[], float]

_MOST_ANSWERS = 20_000


class Memory(Generic[T]):
    """Those who ask at the same time share one request. A failure is not remembered."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._longest = 0.0
        self._answers: OrderedDict[Hashable, tuple[float, asyncio.Task[T]]] = OrderedDict()

    async def recall(self, question: Hashable, ask: Callable[[], Coroutine[Any, Any, T]], seconds: float) -> T:
        """An answer that was asked for less than `seconds` ago."""
        now = self._clock()
        asked_at, answer = self._answers.get(question, (now, None))
        if answer is None or now - asked_at >= seconds or _has_failed(answer):
            answer = asyncio.create_task(ask())
            answer.add_done_callback(_has_failed)  # else asyncio logs a failure that nobody waits for any more
            self._answers.pop(question, None)
            self._answers[question] = now, answer
            self._longest = max(self._longest, seconds)
            self._forget(now - self._longest)
        return answer.result() if answer.done() else await asyncio.shield(answer)

    def _forget(self, before: float) -> None:
        while len(self._answers) > _MOST_ANSWERS or next(iter(self._answers.values()))[0] < before:
            self._answers.popitem(last=False)


def _has_failed(answer: asyncio.Task[Any]) -> bool:
    return answer.done() and (answer.cancelled() or answer.exception() is not None)
