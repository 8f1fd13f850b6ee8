import asyncio

import pytest

from pumice.api.kinds import POD, QUEUE
from pumice.api.objects import Key
from pumice.kube.errors import Conflict, Unreachable
from pumice.kube.listwatch import CacheState
from pumice.runtime.controller import Controller, Result


class Recorder(Controller):
    """Notes its keys, and ends each reconcile with the next of `outcomes`."""

    def __init__(self):
        super().__init__("recorder", self._note)
        self.outcomes, self._seen = [], []

    async def _note(self, key):
        self._seen.append(key.name)
        outcome = self.outcomes.pop(0) if self.outcomes else Result.done()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def start(self):
        self.task = asyncio.create_task(self.run())

    def take(self):
        seen, self._seen = self._seen, []
        return seen


@pytest.fixture
async def controller():
    controller = Recorder()
    yield controller
    assert controller.task.cancel(), "the controller has crashed"


async def test_no_work_until_required_caches_sync_and_optional_ones_settle(controller, make_cache, elapse):
    pods, queues = make_cache(POD, CacheState.SYNCING), make_cache(QUEUE, CacheState.SYNCING)
    controller.watch(pods)
    controller.needs(queues, required=False)
    controller.start()
    pods.holds("a", 1)
    for cache, state, works in [
        (pods, CacheState.SYNCED, False),
        (queues, CacheState.MISSING, True),
        (queues, CacheState.SYNCED, True),
        (pods, CacheState.FORBIDDEN, False),
        (pods, CacheState.SYNCED, True),
    ]:
        cache.becomes(state)
        await elapse()
        assert set(controller.take()) == ({"a"} if works else set())


async def test_a_change_wakes_the_keys_of_both_values_and_a_bad_object_stops_no_other(controller, make_cache, elapse):
    pods = make_cache(POD)
    controller.watch(pods, lambda value: [Key("", str(12 // value))])
    pods.holds("bad", 0)
    pods.holds("a", 1)
    controller.start()
    await elapse()
    assert controller.take() == ["12"]
    pods.holds("a", 2)
    await elapse()
    assert controller.take() == ["12", "6"]


@pytest.mark.parametrize("outcome", [Conflict(409), Unreachable("down"), KeyError("bug"), Result.after(0.5)], ids=repr)
async def test_a_key_comes_back_until_it_is_done(controller, elapse, outcome):
    controller.outcomes = [outcome]
    controller.start()
    await elapse()
    controller.enqueue(Key("", "a"))
    for seconds, want in [(0, ["a"]), (1, ["a"]), (1000, [])]:
        await elapse(seconds)
        assert controller.take() == want
