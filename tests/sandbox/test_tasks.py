import asyncio
import signal

import pytest

from pumice_sandbox.errors import Interrupted
from pumice_sandbox.tasks import for_each, in_background, run_until_signal


async def fail(*_):
    raise ValueError("broken")


def test_a_second_signal_does_not_cut_the_cleaning_short():
    cleaned = []

    async def main():
        try:
            signal.raise_signal(signal.SIGTERM)
            await asyncio.Event().wait()
        finally:
            signal.raise_signal(signal.SIGINT)
            await asyncio.sleep(0.05)
            cleaned.append(True)

    with pytest.raises(Interrupted) as interruption:
        run_until_signal(main())
    assert (interruption.value.exit_code, cleaned) == (143, [True])


async def test_a_background_failure_is_not_lost():
    with pytest.raises(ValueError, match="broken"):
        async with in_background(fail(), asyncio.Event().wait()):
            await asyncio.sleep(0)


async def test_for_each_raises_the_error_itself():
    with pytest.raises(ValueError, match="broken"):
        await for_each(range(100), fail)
