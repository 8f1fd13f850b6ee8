"""The annotation in which a Node's LLDP neighbours are recorded."""

from collections.abc import Iterable
from typing import NamedTuple

import orjson

NEIGHBORS = "pumice.io/lldp-neighbors"
MOST_NEIGHBORS = 256


class Neighbor(NamedTuple):
    interface: str
    """The node's own."""
    chassis_id: str = ""
    system_name: str = ""
    port: str = ""


_KEYS = ("interface", "chassisId", "systemName", "port")


def format_record(neighbors: Iterable[Neighbor]) -> str:
    """Equal cabling gives equal text."""
    entries = [{key: text for key, text in zip(_KEYS, each, strict=True) if text} for each in sorted(set(neighbors))]
    return orjson.dumps(entries).decode()


def parse_record(text: str) -> list[Neighbor]:
    """Raises ValueError, which names the fault."""
    try:
        entries = orjson.loads(text)
    except orjson.JSONDecodeError:
        raise ValueError("it is not JSON") from None
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise ValueError("it is not a list of objects")
    if len(entries) > MOST_NEIGHBORS:
        raise ValueError(f"it has {len(entries)} neighbours, and the limit is {MOST_NEIGHBORS}")
    neighbors = [Neighbor(*(entry.get(key, "") for key in _KEYS)) for entry in entries]
    if not all(isinstance(field, str) for neighbor in neighbors for field in neighbor):
        raise ValueError(f"{', '.join(_KEYS)} must be strings")
    if not all(neighbor.chassis_id or neighbor.system_name for neighbor in neighbors):
        raise ValueError("a neighbour has neither a chassisId nor a systemName")
    return neighbors
