"""The tree of queues, with what each holds and is entitled to."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from pumice.api.keys import ROOT_QUEUE
from pumice.api.objects import JsonObject
from pumice.api.queue import Queue
from pumice.api.resources import parse_resources
from pumice_insight.units import devices_first
from pumice_scheduler.engine.queue_info import QueueInfo
from pumice_scheduler.engine.resources import PODS, from_nanos


class Figures(NamedTuple):
    """In the engine's units. None where the queue has no such figure."""

    used: int
    deserved: int | None
    guarantee: int | None
    capability: int | None


@dataclass(frozen=True)
class QueueRow:
    name: str
    depth: int
    parent: str | None
    state: str
    weight: int
    priority: int
    share: float | None
    """Above 1 the queue is borrowing."""
    problems: tuple[str, ...]
    waiting: int
    running: int
    resources: dict[str, Figures]
    """Devices first. What is used includes the queue's descendants, as do the counts of groups."""


def queue_tree(queues: Iterable[JsonObject]) -> list[QueueRow]:
    """Depth first, and by name. A queue whose parent is missing, or is its own descendant, begins a tree of its own."""
    by_name = {raw["metadata"]["name"]: raw for raw in queues}
    children: defaultdict[str | None, list[str]] = defaultdict(list)
    for name in sorted(by_name, key=lambda name: (name != ROOT_QUEUE, name)):
        parent = _parent(by_name[name])
        children[parent if parent in by_name else None].append(name)
    rows: dict[str, QueueRow] = {}
    for top in (*children[None], *sorted(by_name)):
        stack = [(top, 0)]
        while stack:
            name, depth = stack.pop()
            if name not in rows:
                rows[name] = _row(by_name[name], depth)
                stack += ((child, depth + 1) for child in reversed(children[name]))
    for name in reversed(rows):
        if (row := rows[name]).depth and row.parent:
            rows[row.parent] = _counting_too(rows[row.parent], row)
    return list(rows.values())


def _counting_too(parent: QueueRow, child: QueueRow) -> QueueRow:
    """A queue's status counts only its own groups."""
    return replace(parent, waiting=parent.waiting + child.waiting, running=parent.running + child.running)


def _parent(raw: JsonObject) -> str | None:
    return None if raw["metadata"]["name"] == ROOT_QUEUE else (raw.get("spec") or {}).get("parent") or ROOT_QUEUE


def _row(raw: JsonObject, depth: int) -> QueueRow:
    name, parent = raw["metadata"]["name"], _parent(raw)
    try:
        queue = Queue.model_validate(raw)
        info, status = QueueInfo.of(queue), queue.status
        used, deserved = (from_nanos(parse_resources(each)) for each in (status.allocated, status.deserved))
    except ValueError:
        problem = "the queue has a value that cannot be read, so the scheduler ignores it; `pumice validate` names it"
        return QueueRow(name, depth, parent, "Unknown", 0, 0, None, (problem,), 0, 0, {})
    share = None
    with suppress(ValueError):
        share = float(status.share)
    return QueueRow(
        name=name,
        depth=depth,
        parent=parent,
        state=str(queue.state),
        weight=info.weight,
        priority=info.priority,
        share=share,
        problems=status.problems,
        waiting=status.pending + status.inqueue + status.unknown,
        running=status.running,
        # Volcano's CRD has no place for the share that the scheduler computed.
        resources=_figures(used, deserved or info.deserved, info),
    )


def _figures(used: Mapping[str, int], deserved: Mapping[str, int], info: QueueInfo) -> dict[str, Figures]:
    """Every pod counts as one of `pods`, which is worth a line only where the queue's owner has set a figure for it."""
    named = {*info.deserved, *info.guarantee, *info.capability}
    seen = {name for amounts in (used, deserved) for name, count in amounts.items() if count and name != PODS}
    return {
        name: Figures(used.get(name, 0), deserved.get(name), info.guarantee.get(name), info.capability.get(name))
        for name in devices_first(named | seen)
    }
