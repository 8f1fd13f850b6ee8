"""The text of a usage record. docs/fair-share.md describes it, and every later release must be able to read it."""

from collections.abc import Mapping
from typing import TypeGuard

import orjson

from pumice_scheduler.engine.resources import in_usual_order
from pumice_scheduler.engine.usage import UsageRecord

VERSION = 1
MAX_BYTES = 128 * 1024
"""Half of what an object's annotations may have in all."""
_LARGEST_NUMBER = 1e60
"""Far above any real usage, and so far below the largest float that no sum overflows."""
_EXACT_INTEGERS = 2**53


class UnreadableRecord(ValueError):
    """The message says what is wrong with it."""


class NewerRecord(UnreadableRecord):
    """A later release wrote it."""


def encode(record: UsageRecord) -> str:
    """The lightest users are left out if it would be too long."""
    resources = in_usual_order({name for row in (*record.used.values(), *record.held.values()) for name in row})
    tables: dict[str, dict[str, list[float]]] = {"used": {}, "held": {}}
    head = {"version": VERSION, "time": round(record.time, 3), "resources": resources}
    room = MAX_BYTES - len(orjson.dumps(head | tables))
    if room < 0:
        return encode(UsageRecord(record.time))
    for namespace, usage in record.used.items():
        rows = {"used": [_shortest(float(f"{usage.get(name, 0):.6g}")) for name in resources]}
        if held := record.held.get(namespace):
            rows["held"] = [_shortest(held.get(name, 0)) for name in resources]
        room -= sum(len(orjson.dumps({namespace: row})) for row in rows.values())
        if room < 0:
            break
        for table, row in rows.items():
            tables[table][namespace] = row
    return orjson.dumps(head | tables).decode()


def decode(text: str) -> UsageRecord:
    """Raises UnreadableRecord. Keys that it does not know are ignored."""
    try:
        document = orjson.loads(text)
    except orjson.JSONDecodeError:
        raise UnreadableRecord("it is not JSON") from None
    version = document.get("version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise NewerRecord(f"it has version {version}, and this release reads only version {VERSION}")
    if version != VERSION:
        raise UnreadableRecord("it has no valid version")
    time, resources = document.get("time"), document.get("resources")
    if not _is_amount(time):
        raise UnreadableRecord("it has no valid time")
    if not isinstance(resources, list) or not all(isinstance(name, str) for name in resources):
        raise UnreadableRecord("its resources are not a list of names")
    used, held = (_table(document, name, resources) for name in ("used", "held"))
    whole = {namespace: {name: round(amount) for name, amount in row.items()} for namespace, row in held.items()}
    return UsageRecord(time, used, whole)


def _table(document: Mapping[str, object], name: str, resources: list[str]) -> dict[str, dict[str, float]]:
    table = document.get(name)
    if not isinstance(table, dict) or not all(_is_row(row, len(resources)) for row in table.values()):
        raise UnreadableRecord(f'"{name}" does not give each namespace one amount for each resource')
    return {
        namespace: {resource: amount for resource, amount in zip(resources, row, strict=True) if amount}
        for namespace, row in table.items()
    }


def _is_row(row: object, length: int) -> bool:
    return isinstance(row, list) and len(row) == length and all(map(_is_amount, row))


def _is_amount(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and 0 <= value < _LARGEST_NUMBER


def _shortest(amount: float) -> float:
    """A whole number needs no `.0`, but not every reader of JSON takes a long one."""
    return int(amount) if amount < _EXACT_INTEGERS and amount == int(amount) else float(amount)
