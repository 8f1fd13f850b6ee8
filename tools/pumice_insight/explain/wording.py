"""Numbers, lists and times as a person would say them."""

from collections.abc import Iterable
from datetime import datetime

from pumice_insight.units import amount, devices_first
from pumice_scheduler.engine.resources import CPU, PODS, Resources

_MOST_NAMED = 4


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def agreeing(count: int, one: str, many: str) -> str:
    return one if count == 1 else many


def listed(names: Iterable[object], most: int = _MOST_NAMED) -> str:
    """`a, b and c`, or `a, b, c, d and 7 more`."""
    words = list(map(str, names))
    if len(words) > most + 1:
        words[most:] = [f"{len(words) - most} more"]
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def some(name: str, count: float, adjective: str = "") -> str:
    """`4 free GPUs`, `1 CPU`, `16Gi of memory`."""
    number, between = amount(name, count), f"{adjective} " if adjective else ""
    noun = "CPU" if name == CPU else "GPU" if name.endswith("/gpu") else "pod slot" if name == PODS else None
    if noun:
        return f"{number} {between}{noun}{'' if number == '1' else 's'}"
    return f"{number} of {between}{name}" if number[-1].isalpha() or "/" not in name else f"{number} {between}{name}"


def several(resources: Resources, adjective: str = "") -> str:
    names = [name for name in devices_first(resources) if name != PODS] or list(resources)
    return listed(some(name, resources[name], adjective) for name in names)


def clock(seconds: float, now: float) -> str:
    """In the local zone, with the day unless that is today."""
    then = datetime.fromtimestamp(seconds).astimezone()
    today = datetime.fromtimestamp(now).astimezone().date()
    return f"{then:%H:%M}" if then.date() == today else f"{then:%H:%M} on {then.day} {then:%b}"


def sentence(text: str) -> str:
    text = text.strip()
    return text[:1].upper() + text[1:] + ("" if text.endswith(".") or not text else ".")
