import pytest

from pumice.runtime.workqueue import FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS, WorkQueue


@pytest.fixture
def queue():
    return WorkQueue("tester")


async def drain(queue):
    keys = [await queue.get() for _ in range(len(queue))]
    for key in keys:
        queue.done(key)
    return keys


async def test_a_key_is_queued_once_and_keeps_its_place(queue):
    for key in "abab":
        queue.add(key)
    assert await drain(queue) == ["a", "b"]


async def test_a_key_added_while_held_runs_again_afterwards(queue):
    queue.add("a")
    await queue.get()
    queue.add("a")
    queue.add("a")
    assert len(queue) == 0
    queue.done("a")
    assert await drain(queue) == ["a"]


async def test_the_earliest_delay_counts(queue, elapse):
    for seconds in (5, 2, 9):
        queue.add_after("a", seconds)
    for seconds, want in [(1.9, []), (0.2, ["a"]), (100, [])]:
        await elapse(seconds)
        assert await drain(queue) == want


async def test_retries_double_up_to_a_limit_and_start_over_after_a_success(queue, elapse):
    async def retry_takes(seconds):
        queue.retry("a")
        await elapse(0.99 * seconds)
        assert await drain(queue) == []
        await elapse(0.02 * seconds)
        assert await drain(queue) == ["a"]

    for doublings in range(16):
        await retry_takes(min(FIRST_RETRY_SECONDS * 2**doublings, LONGEST_RETRY_SECONDS))
    queue.forget_failures("a")
    await retry_takes(FIRST_RETRY_SECONDS)


async def test_many_failing_keys_share_a_rate(queue, elapse):
    for key in range(1000):
        queue.retry(key)
    await elapse(2.01)
    assert len(queue) == 200 + 2 * 50


async def test_one_key_that_keeps_failing_does_not_slow_the_others(queue, elapse):
    for _ in range(1000):
        queue.retry("noisy")
    queue.retry("quiet")
    await elapse(2 * FIRST_RETRY_SECONDS)
    assert "quiet" in await drain(queue)
