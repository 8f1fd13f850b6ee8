"""Waiting for conditions. A check is a function with no arguments, plain or async."""

import asyncio
import inspect
import time

from pumice.kube.errors import NotFound, Unreachable

_TRUTHY = object()
# An object or field that is not there yet, or an `assert` inside the check, only means "not yet".
_NOT_YET = (AssertionError, LookupError, NotFound, Unreachable)


async def _call(check):
    result = check()
    return await result if inspect.isawaitable(result) else result


def _holds(result, equals):
    return bool(result) if equals is _TRUTHY else result == equals


def _wanted(equals):
    return "something true" if equals is _TRUTHY else repr(equals)


async def eventually(check, what="", *, equals=_TRUTHY, seconds=60):
    """Return the check's result once it is truthy, or `equals` the given value. Fails with the last one seen."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while True:
        try:
            result = await _call(check)
        except _NOT_YET as error:
            result = error
        else:
            if _holds(result, equals):
                return result
        if time.monotonic() > deadline:
            raise AssertionError(f"not within {seconds} s: {what}\nwanted {_wanted(equals)}, last saw {result!r}")
        await asyncio.sleep(0.05)


async def stays(check, what="", *, equals=_TRUTHY, seconds=1.5):
    """Fail unless the check is truthy, or `equals` the given value, for the whole time."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while True:
        result = await _call(check)
        if not _holds(result, equals):
            raise AssertionError(f"did not stay so: {what}\nwanted {_wanted(equals)}, saw {result!r}")
        if time.monotonic() > deadline:
            return
        await asyncio.sleep(0.05)
