"""Which cards a pod's containers get in HAMi mode."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pumice_scheduler.plugins.deviceshare.ascend.chips import Chip, Template
from pumice_scheduler.plugins.deviceshare.ascend.hami_format import Card, Share

_NETWORK_BONUS = 10


class Ask(NamedTuple):
    """Of one container."""

    cards: int
    size: Template | None
    """None for all that a card has."""


class Demand(NamedTuple):
    chip: Chip
    asks: tuple[Ask, ...]
    only: frozenset[str] = frozenset()
    never: frozenset[str] = frozenset()


class Load(NamedTuple):
    sharers: int = 0
    memory: int = 0


class Choice(NamedTuple):
    shares: tuple[tuple[Share, ...], ...]
    score: float


_EMPTY = Load()


def loads_of(*outlooks: Iterable[Share]) -> dict[str, Load]:
    """By card, the most that any of the outlooks puts on it."""
    loads: dict[str, Load] = {}
    for shares in outlooks:
        sums: dict[str, Load] = {}
        for share in shares:
            sharers, memory = sums.get(share.card, _EMPTY)
            sums[share.card] = Load(sharers + 1, memory + share.memory)
        loads |= {card: Load(*map(max, load, loads.get(card, _EMPTY))) for card, load in sums.items()}
    return loads


def choose_cards(demand: Demand, cards: Sequence[Card], loads: dict[str, Load], policy: str) -> Choice | None:
    scores = {card.id: _score(card, loads.get(card.id, _EMPTY), policy) for card in cards}
    usable = [
        card
        for card in cards
        if card.is_healthy and card.id not in demand.never and (not demand.only or card.id in demand.only)
    ]
    spreads = policy == "spread"
    usable.sort(key=lambda card: (-scores[card.id], spreads and loads.get(card.id, _EMPTY).sharers))
    has_networks = demand.chip.word.startswith("Ascend910") and all(card.network is not None for card in cards)
    in_order = list(enumerate(demand.asks))
    taken = _serve(in_order, usable, loads, has_networks)
    if taken is None and len(in_order) > 1:  # a small container may have taken the only card for a large one
        largest_first = sorted(in_order, key=lambda each: -each[1].size.memory if each[1].size else -float("inf"))
        taken = _serve(largest_first, usable, loads, has_networks)
    if taken is None:
        return None
    firsts = [taken[index][0] for index, _ in in_order]
    score = sum(scores[card.id] for card in firsts)
    if has_networks:
        score += _NETWORK_BONUS * max(Counter(card.network for card in firsts).values()) / len(firsts)
    return Choice(tuple(tuple(_share(ask, card) for card in taken[index]) for index, ask in in_order), score)


def _serve(
    asks: list[tuple[int, Ask]], cards: list[Card], loads: dict[str, Load], has_networks: bool
) -> dict[int, list[Card]] | None:
    """Containers of one pod never share a card."""
    taken = {}
    for index, ask in asks:
        fitting = [card for card in cards if _fits(ask, card, loads.get(card.id, _EMPTY))]
        if len(fitting) < ask.cards:
            return None
        taken[index] = (_by_network(fitting) if has_networks else fitting)[: ask.cards]
        cards = [card for card in cards if card not in taken[index]]
    return taken


def _by_network(cards: list[Card]) -> list[Card]:
    sizes = Counter(card.network for card in cards)
    return [card for network, _ in sizes.most_common() for card in cards if card.network == network]


def _fits(ask: Ask, card: Card, load: Load) -> bool:
    return load.sharers < card.most_sharers and load.memory + _share(ask, card).memory <= card.memory


def _share(ask: Ask, card: Card) -> Share:
    return Share(card.id, *ask.size) if ask.size else Share(card.id, card.memory)


def _score(card: Card, load: Load, policy: str) -> float:
    if policy == "spread":
        return 0 if load.sharers else 100
    return 100 * load.memory / card.memory if policy and card.memory > 0 else 0
