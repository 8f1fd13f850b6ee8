"""Finds the switches in the output of `lldpctl -f json` or `-f json0`. No I/O.

`json0` wraps everything in lists. `json` does so only for several things, and makes a thing's name its key.
"""

from collections.abc import Iterator
from typing import Any

import orjson

from pumice.api.objects import JsonObject
from pumice_controllers.lldp.record import MOST_NEIGHBORS, Neighbor

_SWITCHING = ("Bridge", "Router")
_LONGEST_TEXT = 255


def parse_lldpctl(output: bytes) -> list[Neighbor]:
    """Raises ValueError, which names the fault."""
    try:
        # Neighbours describe themselves in any encoding that they like.
        document = orjson.loads(output.decode("utf-8-sig", errors="replace"))
    except orjson.JSONDecodeError:
        raise ValueError("the output of lldpctl is not JSON; it needs -f json or -f json0") from None
    if not isinstance(document, dict) or "lldp" not in document:
        raise ValueError('the output of lldpctl has no "lldp"')
    found = {
        neighbor
        for lldp in _objects(document["lldp"])
        for name, interface in _named(lldp.get("interface"), "chassis")
        for neighbor in _switches(name, interface)
    }
    if len(found) > MOST_NEIGHBORS:
        raise ValueError(f"lldpctl lists {len(found)} switch ports, and the limit is {MOST_NEIGHBORS}")
    return sorted(found)


def _switches(name: str, interface: JsonObject) -> Iterator[Neighbor]:
    port = next((_text(port.get("id")) for port in _objects(interface.get("port"))), "")
    for system_name, chassis in _named(interface.get("chassis"), "id"):
        capabilities = _objects(chassis.get("capability"))
        switches = any(each.get("type") in _SWITCHING and each.get("enabled") is True for each in capabilities)
        chassis_id = _text(chassis.get("id"))
        # Other hosts and the firmware of network cards speak LLDP too. Who states no capability may be a switch.
        if (switches or not capabilities) and (chassis_id or system_name):
            yield Neighbor(name, chassis_id, system_name, port)


def _named(value: Any, part: str) -> Iterator[tuple[str, JsonObject]]:
    """Each thing with its name, which is a field or else its key. Every such thing has the field `part`."""
    for each in _objects(value):
        keyed = [(name, inner) for name, inner in each.items() if isinstance(inner, dict) and part in inner]
        yield from [(_text(name), inner) for name, inner in keyed] or [(_text(each.get("name")), each)]


def _objects(value: Any) -> list[JsonObject]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]


def _text(value: Any) -> str:
    if not isinstance(value, str):
        value = next((each.get("value") for each in _objects(value)), "")
    return value.strip()[:_LONGEST_TEXT] if isinstance(value, str) else ""
