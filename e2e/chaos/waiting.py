"""Waiting without failing. The checks decide what has taken too long."""

import asyncio
import inspect
import math
import time

from pumice.kube.errors import ApiError, Conflict, Unreachable

_POLL_SECONDS = 0.25


async def until(condition, seconds=math.inf):
    """The condition's result as soon as it is truthy, or whatever it is when the time is up."""
    deadline = time.monotonic() + seconds
    while True:
        result = condition()
        if inspect.isawaitable(result):
            result = await result
        if result or time.monotonic() > deadline:
            return result
        await asyncio.sleep(_POLL_SECONDS)


async def persistently(request, *, done_if=()):
    """Repeat a request through an outage. The errors in `done_if` mean that an earlier attempt has worked."""
    while True:
        try:
            return await request()
        except done_if:
            return None
        except (Unreachable, Conflict):
            pass
        except ApiError as error:
            if error.code in (400, 422):  # the soak's own mistake, or a webhook's
                raise
        await asyncio.sleep(2 * _POLL_SECONDS)
