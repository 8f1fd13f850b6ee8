"""The configuration's `metrics`. A fault in it costs the samples, and leaves the rest of the file in force."""

from typing import NamedTuple

from pumice.api.duration import parse_duration
from pumice.usage.settings import KEYS, SourceSettings, parse_source
from pumice_scheduler.engine.configuration import Configuration
from pumice_scheduler.engine.loads import LIFETIME_SECONDS, PLUGINS_THAT_READ_LOADS

_SHORTEST_INTERVAL = 0.1


class Polling(NamedTuple):
    source: SourceSettings
    interval: float


def polling_of(configuration: Configuration) -> tuple[Polling | None, list[str]]:
    """With a remark on whatever is asked for in vain. None of them quotes a value."""
    metrics, remarks = configuration.metrics, []
    listed = {entry.name for tier in configuration.tiers for entry in tier}
    if "rescheduling" in listed and all(action.name != "shuffle" for action in configuration.actions):
        remarks.append("plugin rescheduling has no effect: shuffle is not among the actions")
    if not metrics.get("type"):
        blind = [name for name in PLUGINS_THAT_READ_LOADS if name in listed]
        remarks += [f"plugin {name} has no effect: metrics.type names no source of node usage" for name in blind]
        return None, remarks or (["metrics has no effect without a type"] if any(metrics.values()) else [])
    try:
        polling = Polling(parse_source(metrics), _interval(metrics.get("interval") or "30s"))
    except ValueError as error:
        return None, [*remarks, f"{error}, so no node usage is read"]
    kind = polling.source.type
    unread = (key for key, value in metrics.items() if value and key not in (*KEYS[kind], "interval"))
    remarks += [f"metrics.{key} has no effect with the type {kind}" for key in unread]
    if polling.interval >= LIFETIME_SECONDS:
        remarks.append("metrics.interval is so long that samples, which last 5 minutes, expire between polls")
    return polling, remarks


def _interval(text: str) -> float:
    try:
        seconds = parse_duration(text)
    except ValueError:
        seconds = 0
    if seconds < _SHORTEST_INTERVAL:
        raise ValueError("metrics.interval must be a duration of at least 100ms, such as 30s")
    return seconds
