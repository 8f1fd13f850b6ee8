"""Finds plugins and actions by entry point, ours like anybody's, and builds them."""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from pumice_scheduler.engine.arguments import Arguments, ConfigurationError
from pumice_scheduler.engine.cycle import Action
from pumice_scheduler.engine.outside.guard import GuardedAction, guard
from pumice_scheduler.engine.plugin import Plugin

PLUGINS, ACTIONS = "pumice.plugins", "pumice.actions"

_entry_points = cache(entry_points)


@cache
def installed(group: str) -> Mapping[str, list[EntryPoint]]:
    """All that claim each name, the built-in one first."""
    found: dict[str, list[EntryPoint]] = {}
    for point in sorted(_entry_points().select(group=group), key=_is_from_outside):
        found.setdefault(point.name, []).append(point)
    return found


def build(group: str, name: str, remarks: list[str], needs: tuple[object, ...], arguments: Arguments) -> Any:
    """Raises ConfigurationError."""
    point, *rivals = installed(group)[name]
    if rivals and _is_from_outside(point):
        origins = " and ".join(sorted(map(_origin, (point, *rivals))))
        raise ConfigurationError(f"{name} is claimed by {origins}: uninstall or rename all but one")
    remarks += [f"{name} of {_origin(each)} is not used: a built-in one has that name" for each in rivals]
    try:
        built = point.load()(*needs, arguments)
        return _contained(group, name, built) if _is_from_outside(point) else built
    except ConfigurationError:
        raise
    except (Exception, SystemExit) as error:  # somebody else's package may be broken in any way
        raise ConfigurationError(f"{name} cannot be loaded from {_origin(point)}: {error!r}") from error


def _contained(group: str, name: str, built: object) -> Plugin | Action:
    if group == PLUGINS and isinstance(built, Plugin):
        return guard(name, built)
    if group == ACTIONS and isinstance(built, Action):
        return GuardedAction(f"action {name}", built)
    raise TypeError(f"it is no subclass of pumice_scheduler.sdk.{'Plugin' if group == PLUGINS else 'Action'}")


def _is_from_outside(point: EntryPoint) -> bool:
    return not point.value.startswith("pumice_scheduler.")


def _origin(point: EntryPoint) -> str:
    return f"package {point.dist.name} ({point.value})" if point.dist else point.value
