"""A queue's spec as the flat fields of a form, and back. Only what was edited is ever written."""

from collections.abc import Mapping
from typing import Any

from pumice.api.objects import JsonObject
from pumice.api.quantity import QuantityError, nanos
from pumice_insight.errors import Refused

Fields = Mapping[str, str]
"""By name, such as `weight` or `deserved:cpu`. A field that is absent is empty."""

AMOUNTS = ("guarantee", "deserved", "capability")
SETTINGS = ("parent", "weight", "priority", "reclaimable", "dequeueStrategy")

_LEAST = {"weight": 1, "priority": 0}
_DEFAULTS = {"weight": 1, "priority": 0, "reclaimable": True, "dequeueStrategy": "traverse", "parent": "root"}


def fields_of(spec: JsonObject) -> dict[str, str]:
    fields = {name: str(spec.get(name, _DEFAULTS[name])).lower() or str(_DEFAULTS[name]) for name in SETTINGS}
    for figure in AMOUNTS:
        amounts = (spec.get(figure) or {}).get("resource") if figure == "guarantee" else spec.get(figure)
        fields |= {f"{figure}:{resource}": str(amount) for resource, amount in (amounts or {}).items()}
    return fields


def typed(form: Fields) -> dict[str, str]:
    """The fields among what a browser sent. The row for one more resource becomes that resource's."""
    fields = {name: text.strip() for name, text in form.items() if name in SETTINGS or _resource(name)}
    other = form.get("other", "").strip()
    amounts = {figure: text for figure in AMOUNTS if (text := form.get(f"other-{figure}", "").strip())}
    if amounts and not other:
        raise Refused("The last row has an amount, but does not name its resource.")
    return fields | {f"{figure}:{other}": text for figure, text in amounts.items()}


def resources_in(fields: Fields) -> set[str]:
    return set(filter(None, map(_resource, fields)))


def edits(original: Fields, now: Fields) -> dict[str, str]:
    return {name: text for name, text in now.items() if text != original.get(name, "")}


def clashes(original: Fields, mine: Fields, current: Fields) -> list[str]:
    """Of my edits, those to a field that somebody else has since given another value."""
    return [name for name, text in mine.items() if current.get(name, "") not in (original.get(name, ""), text)]


def spec_patch(fields: Fields) -> JsonObject:
    """A merge patch, in which an emptied field is removed."""
    patch: JsonObject = {}
    for name, text in fields.items():
        figure, _, resource = name.partition(":")
        value = _value(name, text) if text else None
        if not resource:
            patch[name] = value
        elif figure == "guarantee":
            patch.setdefault(figure, {"resource": {}})["resource"][resource] = value
        else:
            patch.setdefault(figure, {})[resource] = value
    return patch


def label(name: str) -> str:
    return name.replace(":", " of ", 1)


def _resource(name: str) -> str:
    figure, _, resource = name.partition(":")
    return resource if figure in AMOUNTS else ""


def _value(name: str, text: str) -> Any:
    if name in _LEAST:
        least = _LEAST[name]  # the webhook would turn a weight of 0 into 1, and say nothing
        if not (text.isascii() and text.isdecimal() and len(text) <= 10 and int(text) >= least):
            raise Refused(f"The {name} must be a whole number from {least} up.")
        return int(text)
    if name == "reclaimable":
        return text == "true"
    if _resource(name):
        try:
            if nanos(text) < 0:
                raise Refused(f"The {label(name)} must not be negative.")
        except QuantityError:
            raise Refused(f"The {label(name)} must be an amount such as 8, 500m or 64Gi.") from None
    return text
