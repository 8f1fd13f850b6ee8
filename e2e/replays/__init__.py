"""Replays: the requests that other operators make, in their order. No such operator runs.

A module stands for one client. Each of its `replay_*` coroutines gets a `Tenant`, and `e2e/test_replays.py` runs them.
"""

import pkgutil

import pytest

MODULES = [f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__)]
pytest.register_assert_rewrite(*MODULES)
