"""The cheapest way to free some amounts on one node."""

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.resources import Resources


class Lot(NamedTuple):
    """The candidates of one job on a node, in the order in which they go."""

    surplus: list[Task]
    """Those that break no further gang."""
    core: list[Task]
    price: int
    """Of breaking the gang."""
    rank: int
    size: int
    """How many pods go if it breaks."""
    order: int
    doomed: bool
    """Whether its pods will all go anyway."""


class Offer(NamedTuple):
    price: int
    rank: int
    pods: int
    order: int
    victims: list[Task]


def cheapest_offer(lots: list[Lot], deficit: Resources) -> Offer | None:
    lots.sort(key=lambda lot: (not lot.doomed, lot.rank, lot.order))
    surplus = [(lot, task) for lot in lots for task in lot.surplus]
    if len(surplus) > 1:
        surplus.sort(key=lambda entry: (not entry[0].doomed, entry[0].rank, -cover(entry[1].shape.requests, deficit)))
    left = _after(deficit, [task for _, task in surplus]) if surplus else deficit
    breaking = _gangs_to_break([lot for lot in lots if lot.core], left) if left else []
    if breaking is None:
        return None
    core = [(lot, task) for lot in breaking for task in lot.core]
    chosen = _fewest(surplus + core, deficit)
    broken = {lot.order: lot for lot, task in chosen if task in lot.core}.values()
    counted = [lot for lot, _ in chosen if not lot.doomed]
    return Offer(
        sum(lot.price for lot in broken),
        max((lot.rank + 1 for lot in counted), default=0),
        sum(lot.size for lot in broken) + sum(lot not in broken for lot in counted),
        min((lot.order for lot, _ in chosen), default=0),
        [task for _, task in chosen],
    )


def cover(amounts: Mapping[str, float], deficit: Mapping[str, float]) -> float:
    """How much of a deficit the amounts make up, from 0 to 1."""
    covered = 0.0
    for name, lack in deficit.items():
        amount = amounts.get(name, 0)
        covered += 1 if amount >= lack else amount / lack
    return covered / len(deficit) if deficit else 0.0


def _gangs_to_break(lots: list[Lot], deficit: Resources) -> list[Lot] | None:
    """Those first of which it would take the fewest."""
    if len(lots) > 1:
        dearness: dict[int, tuple[int, ...]] = {}
        covers: dict[Hashable, float] = {}
        for lot in lots:
            holds = lot.core[0].shape if len(lot.core) == 1 else lot.order  # lone pods of a shape cover alike
            if (share := covers.get(holds)) is None:
                share = covers[holds] = cover(_sum(lot.core, deficit), deficit)
            if share:
                dearness[lot.order] = lot.price * math.ceil(1 / share - 1e-9), lot.rank, lot.size, lot.order
        lots = sorted((lot for lot in lots if lot.order in dearness), key=lambda lot: dearness[lot.order])
    breaking = []
    for lot in lots:
        if (left := _after(deficit, lot.core)) != deficit:
            breaking.append(lot)
            if not (deficit := left):
                return breaking
    return None


def _fewest(ordered: list[tuple[Lot, Task]], deficit: Resources) -> list[tuple[Lot, Task]]:
    """Take them in order until it is enough. Then spare those that the later ones have made needless."""
    spare = {name: -lack for name, lack in deficit.items()}
    chosen = []
    for entry in ordered:
        if min(spare.values(), default=0) >= 0:
            break
        chosen.append(entry)
        requests = entry[1].shape.requests
        for name in spare:
            spare[name] += requests.get(name, 0)
    for entry in chosen[-2::-1] if any(spare.values()) else ():
        requests = entry[1].shape.requests
        if all(requests.get(name, 0) <= amount for name, amount in spare.items()):
            chosen.remove(entry)
            for name in spare:
                spare[name] -= requests.get(name, 0)
    return chosen


def _sum(tasks: list[Task], names: Iterable[str]) -> Resources:
    if len(tasks) == 1:
        return tasks[0].shape.requests
    return {name: sum([task.shape.requests.get(name, 0) for task in tasks]) for name in names}


def _after(deficit: Resources, gone: list[Task]) -> Resources:
    freed = _sum(gone, deficit)
    return {name: lack - freed.get(name, 0) for name, lack in deficit.items() if lack > freed.get(name, 0)}
