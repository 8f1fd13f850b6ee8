import sys
from importlib.metadata import EntryPoint, EntryPoints
from types import ModuleType

import pytest
from hypothesis import settings

from pumice_scheduler.engine.outside import registry

# The same examples on every run, and no deadline: a busy machine must not fail a test.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def install(monkeypatch):
    """Registers a class, or the text of an entry point, as another package would."""
    points = [each for group in (registry.PLUGINS, registry.ACTIONS) for [each] in registry.installed(group).values()]
    monkeypatch.setattr(registry, "_entry_points", lambda: EntryPoints(points))
    monkeypatch.setitem(sys.modules, "their_package", package := ModuleType("their_package"))

    def install(name, target, group=registry.PLUGINS):
        if not isinstance(target, str):
            setattr(package, f"outside_{len(points)}", target)
            target = f"their_package:outside_{len(points)}"
        points.append(EntryPoint(name, target, group))
        registry.installed.cache_clear()

    yield install
    registry.installed.cache_clear()
