"""Sessions, attempts to sign in, and remembered answers are all bounded."""

import asyncio
from types import SimpleNamespace

import pytest

from pumice.kube.errors import Unreachable
from pumice_dashboard.access.attempts import MOST_ATTEMPTS, MOST_FAILURES, WINDOW_SECONDS, Attempts
from pumice_dashboard.access.memory import Memory
from pumice_dashboard.access.sessions import IDLE_SECONDS, LONGEST_SECONDS, MOST_SESSIONS, Sessions


@pytest.fixture
def clock():
    return SimpleNamespace(now=0.0)


def test_a_session_ends_when_idle_and_when_old(clock):
    sessions = Sessions(lambda: clock.now)
    busy, _ = sessions.open("ada", "busy"), sessions.open("ada", "idle")
    while clock.now < LONGEST_SECONDS:
        assert sessions.use(busy) == "busy"
        sessions.close_expired()
        assert len(sessions) == (2 if clock.now < IDLE_SECONDS else 1)
        clock.now += IDLE_SECONDS / 2
    assert (sessions.use(busy), len(sessions)) == (None, 0)


def test_one_user_cannot_crowd_out_another(clock):
    sessions = Sessions(lambda: clock.now)
    adas = sessions.open("ada", "ada's")
    for index in range(MOST_SESSIONS + 5):
        clock.now += 1
        newest = sessions.open("bob", index)
    assert (len(sessions), sessions.use(adas), sessions.use(newest)) == (MOST_SESSIONS, "ada's", index)


def test_failures_lock_out_one_address_for_a_while(clock):
    attempts = Attempts(lambda: clock.now)
    assert [attempts.admit("a") for _ in range(MOST_FAILURES + 1)] == [True] * MOST_FAILURES + [False]
    assert attempts.admit("b")
    clock.now += WINDOW_SECONDS
    assert attempts.admit("a")


def test_successes_count_only_towards_the_limit_for_all(clock):
    attempts = Attempts(lambda: clock.now)
    for _ in range(MOST_ATTEMPTS):
        assert attempts.admit("a")
        attempts.succeeded("a")
    assert not attempts.admit("b")


async def test_an_answer_is_shared_until_it_is_old_and_a_failure_is_not_kept(clock):
    memory, answers = Memory(lambda: clock.now), [Unreachable("away"), "first", "second"]

    async def ask():
        await asyncio.sleep(0)
        if isinstance(answer := answers.pop(0), Exception):
            raise answer
        return answer

    with pytest.raises(Unreachable):
        await memory.recall("q", ask, 5)
    impatient, *others = (asyncio.create_task(memory.recall("q", ask, 5)) for _ in range(3))
    await asyncio.sleep(0)
    impatient.cancel()
    assert await asyncio.gather(*others) == ["first", "first"]
    clock.now += 5
    assert [await memory.recall("q", ask, 6), await memory.recall("q", ask, 5)] == ["first", "second"]
