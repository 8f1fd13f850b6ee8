"""How much of a node's free GPUs a mix of pods could not use, in cards.

For each kind of pod, two things are added up. One is the room that the next such pod could not use: the fragmentation
of Weng et al., "Beware of Fragmentation", USENIX ATC 2023. The other is the room that would be left once the node was
filled with such pods, which sees several pods ahead that CPU or memory will run out before the cards do.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TypeVar

import numpy as np

from pumice_scheduler.engine.nodes import Scores
from pumice_scheduler.plugins.deviceshare.defrag.mix import Kind
from pumice_scheduler.plugins.deviceshare.nvidia.cards import ALL_CORES, Card, Cards, Demand
from pumice_scheduler.plugins.deviceshare.nvidia.fitting import Lack, offer

K = TypeVar("K")

_PROFILES_KEPT = 2048
_NODES_AT_ONCE = 512
_FIGURES = 5


class Gauge:
    """For one mix."""

    def __init__(self, mix: Mapping[Kind, int]) -> None:
        places = {demand: place for place, demand in enumerate(dict.fromkeys(kind.demand for kind in mix))}
        self._demands = list(places)
        self._demand_of = np.array([places[kind.demand] for kind in mix], np.int64)
        self._cards = np.array([demand.wants[0].cards for demand in places], np.float64)
        self._cpu = np.array([kind.cpu for kind in mix], np.float64)
        self._memory = np.array([kind.memory for kind in mix], np.float64)
        self._weights = np.array(list(mix.values()), np.float64) / max(1, sum(mix.values()))
        self._of_card: dict[Card, Scores] = {}
        self._of_cards: dict[Cards, Scores] = {}

    def waste(self, nodes: Sequence[Cards], cpu: Scores, memory: Scores) -> Scores:
        """For each node, given its cards and its free CPU and memory."""
        parts = (slice(start, start + _NODES_AT_ONCE) for start in range(0, len(nodes), _NODES_AT_ONCE))
        return np.concatenate([self._waste(nodes[part], cpu[part], memory[part]) for part in parts])

    def _waste(self, nodes: Sequence[Cards], cpu: Scores, memory: Scores) -> Scores:
        profiles = np.array([self._profile(cards) for cards in nodes])
        by_host = np.minimum(_how_often(self._cpu, cpu), _how_often(self._memory, memory))
        free, usable, by_cards, per_pod = profiles[:, :, self._demand_of].transpose(1, 0, 2)
        pods = np.minimum(by_host, by_cards)
        waste: Scores = ((2 * free - usable * (pods > 0) - pods * per_pod) * self._weights).sum(axis=1)
        return waste

    def _profile(self, cards: Cards) -> Scores:
        """By demand: the free room, that on cards which have room for it, how many pods fit, and what each takes."""
        if (profile := self._of_cards.get(cards)) is None:
            figures = np.zeros((_FIGURES, len(self._demands)))
            for card in cards:
                figures += self._figures(card)
            free, usable, fitting, slots, filled = figures
            pods = np.floor(slots / self._cards) * (fitting >= self._cards)
            profile = np.array([free, usable, pods, self._cards * filled / np.maximum(slots, 1)])
            _keep(self._of_cards, cards, profile)
        return profile

    def _figures(self, card: Card) -> Scores:
        if (figures := self._of_card.get(card)) is None:
            figures = np.array([_card_figures(card, demand) for demand in self._demands]).reshape(-1, _FIGURES).T
            _keep(self._of_card, card, figures)
        return figures


@lru_cache(maxsize=4 * _PROFILES_KEPT)
def _card_figures(card: Card, demand: Demand) -> tuple[float, float, int, int, float]:
    """Its free share; that again and 1 if it has room for the demand; how often it has; and the share that fills."""
    model, (want,) = card.model, demand.wants
    free = max(0, card.free_memory) / model.memory if model.healthy else 0
    if isinstance(instance := offer(card._replace(shunned=False), want, demand), Lack):
        return free, 0, 0, 0, 0
    memory = card.charge(want.memory_on(model), instance)
    limits = (model.most_sharers - card.sharers, 1), (card.free_memory, memory), (ALL_CORES - card.cores, want.cores)
    slots = max(1, min(left // each for left, each in limits if each))
    return free, free, 1, slots, min(free, slots * max(memory / model.memory, want.cores / ALL_CORES))


def _how_often(requests: Scores, free: Scores) -> Scores:
    """By node and kind."""
    return np.where(requests > 0, np.floor(np.maximum(free, 0)[:, None] / np.maximum(requests, 1)), np.inf)


def _keep(cache: dict[K, Scores], key: K, value: Scores) -> None:
    if len(cache) >= _PROFILES_KEPT:
        cache.clear()
    cache[key] = value
