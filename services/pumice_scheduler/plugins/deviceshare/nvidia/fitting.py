"""Which cards of a node a pod gets, or what they lack."""

from collections import Counter
from collections.abc import Sequence
from enum import Enum, IntEnum, auto
from functools import lru_cache
from typing import NamedTuple

from pumice_scheduler.plugins.deviceshare.nvidia.cards import ALL_CORES, VENDOR, Card, Cards, Demand, Model, Want
from pumice_scheduler.plugins.deviceshare.nvidia.mig import Instance


class Lack(IntEnum):
    """In the order of the checks."""

    REGISTRATION = auto()
    MODE = auto()
    CARDS = auto()
    TYPE = auto()
    HEALTH = auto()
    SHARERS = auto()
    MEMORY = auto()
    CORES = auto()
    INSTANCE = auto()
    DISTANCE = auto()


class Order(Enum):
    LOWEST_INDEX = auto()
    HIGHEST_INDEX = auto()
    FULLEST = auto()
    LEAST_SHARED = auto()


class Pick(NamedTuple):
    """One card for one container."""

    want: Want
    card: int
    instance: Instance | None
    before: Card
    after: Card


Choice = tuple[Pick, ...]


def model_lack(model: Model, demand: Demand) -> Lack | None:
    if demand.mode and demand.mode != model.mode:
        return Lack.MODE
    if not _is_of_a_wanted_type(model.type, demand.only_types, demand.other_than_types):
        return Lack.TYPE
    return None if model.healthy else Lack.HEALTH


def offer(card: Card, want: Want, demand: Demand) -> Lack | Instance | None:
    """What the card lacks, or else the MIG instance that the container would get."""
    model = card.model
    if lack := model_lack(model, demand):
        return lack
    if card.sharers >= model.most_sharers:
        return Lack.SHARERS
    if (memory := want.memory_on(model)) > card.free_memory:
        return Lack.MEMORY
    if card.cores + max(want.cores, 1) > ALL_CORES or (want.cores == ALL_CORES and card.sharers):
        return Lack.CORES
    instance = model.geometries.offer(card.instances, memory) if model.geometries else None
    if model.geometries and not instance:
        return Lack.INSTANCE
    return Lack.DISTANCE if card.shunned else instance


def pick(cards: Sequence[Card], index: int, want: Want, demand: Demand) -> Pick | Lack:
    card = cards[index]
    if isinstance(offered := offer(card, want, demand), Lack):
        return offered
    return Pick(want, index, offered, card, card.plus(want.memory_on(card.model), want.cores, offered))


@lru_cache(maxsize=2048)
def choose(cards: Cards, demand: Demand, order: Order) -> Choice | Lack:
    """Containers are served in turn, and each takes the first cards that have room for it."""
    if not cards:
        return Lack.REGISTRATION
    left, choice = list(cards), list[Pick]()
    for want in demand.wants:
        if want.cards > len(cards):
            return Lack.CARDS
        picks, lacks = list[Pick](), list[Lack]()
        for index in _in_order(left, order):
            if isinstance(found := pick(left, index, want, demand), Lack):
                lacks.append(found)
                continue
            picks.append(found)
            left[index] = found.after
            if len(picks) == want.cards:
                break
        else:
            return _most_telling(lacks)
        choice += picks
    return tuple(choice)


def repeated(cards: Cards, demand: Demand, earlier: Choice) -> Choice:
    """The same cards for the same containers, or nothing if one has no room any more."""
    if tuple(dict.fromkeys(each.want for each in earlier)) != demand.wants:
        return ()
    left, choice = list(cards), list[Pick]()
    for each in earlier:
        if each.card >= len(left) or isinstance(found := pick(left, each.card, each.want, demand), Lack):
            return ()
        left[each.card] = found.after
        choice.append(found)
    return tuple(choice)


def with_choice(cards: Cards, choice: Choice) -> Cards:
    changed = list(cards)
    for each in choice:
        changed[each.card] = each.after
    return tuple(changed)


def points(choice: Choice, order: Order) -> float:
    """The sum of the cards' scores under binpack or spread."""
    if order is Order.FULLEST:
        return sum(100 * each.after.memory / each.after.model.memory for each in choice)
    return 100 * sum(not each.before.sharers for each in choice)


def _in_order(cards: Sequence[Card], order: Order) -> Sequence[int]:
    indices = range(len(cards))
    match order:
        case Order.LOWEST_INDEX:
            return indices
        case Order.HIGHEST_INDEX:
            return indices[::-1]
        case Order.FULLEST:
            return sorted(indices, key=lambda index: -cards[index].memory)
        case Order.LEAST_SHARED:
            return sorted(indices, key=lambda index: cards[index].sharers)


def _most_telling(lacks: list[Lack]) -> Lack:
    """The commonest among the cards that the pod could use at all, if any of those refuses it."""
    of_use = Counter(lack for lack in lacks if lack > Lack.HEALTH)
    return max(of_use, key=lambda lack: (of_use[lack], lack)) if of_use else max(lacks)


@lru_cache(maxsize=1024)
def _is_of_a_wanted_type(card_type: str, only: tuple[str, ...], other_than: tuple[str, ...]) -> bool:
    shouted = card_type.upper()
    wanted = any(each in shouted for each in only) if only else not any(each in shouted for each in other_than)
    return wanted and VENDOR in card_type
