import asyncio
import threading

import pytest

from pumice_dashboard.background import Answers, Lane
from pumice_insight.errors import Refused


class Work:
    """Gives the number of its run, once it is let go."""

    def __init__(self):
        self.runs, self.go = 0, threading.Event()

    def __call__(self):
        self.runs += 1
        self.go.wait()
        return self.runs


async def test_nobody_waits_past_their_patience_and_the_work_is_shared():
    answers, work = Answers(Lane()), Work()
    assert [await answers.get("why", 1, lambda: work, patience=0) for _ in range(3)] == [None] * 3
    work.go.set()
    assert [(await answers.get("why", 1, lambda: work, patience=60)).value for _ in range(3)] == [1] * 3


async def test_an_outdated_answer_serves_while_the_next_is_worked_out(monkeypatch):
    monkeypatch.setattr("pumice_dashboard.background._REST", 0)
    answers, work = Answers(Lane()), Work()
    await answers.get("why", 1, lambda: lambda: "old", patience=60)
    assert (await answers.get("why", 2, lambda: work, patience=0)).value == "old"
    work.go.set()
    assert (await answers.get("why", 2, lambda: work, patience=60)).value == 1


async def test_work_that_fails_gives_an_answer_without_a_value():
    assert (await Answers(Lane()).get("why", 1, lambda: lambda: 1 / 0, patience=60)).value is None


async def test_the_line_is_short_and_served_one_at_a_time():
    lane, work = Lane(), Work()
    tasks = [lane.start(lambda: work) for _ in range(8)]
    with pytest.raises(Refused, match="busy"):
        lane.start(lambda: work)
    assert await Answers(lane).get("why", 1, lambda: work, patience=60) is None
    work.go.set()
    assert await asyncio.gather(*tasks) == list(range(1, 9))
