"""How much of a node's free GPUs a mix of pods could not use, in cards. Three wastes are added up, with equal weight.

1. The room that the next pod could not use: the fragmentation of Weng et al. (USENIX ATC 2023).
2. The room that would be left once the node was filled with pods of one kind. This looks several pods ahead.
3. The room that the node's CPU or memory could not serve at the mix's average need, which is how nodes really fill.

The first two are means over the kinds of pods.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar

import numpy as np

from pumice_scheduler.engine.nodes import Scores
from pumice_scheduler.plugins.deviceshare.defrag.mix import Kind
from pumice_scheduler.plugins.deviceshare.nvidia.cards import ALL_CORES, Card, Cards, Demand
from pumice_scheduler.plugins.deviceshare.nvidia.fitting import Lack, offer

K = TypeVar("K")

_PROFILES_KEPT = 2048
_NODES_AT_ONCE = 512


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
        self._mean_needs = [float((self._weights * needs).sum()) for needs in (self._cpu, self._memory)]
        self._of_card: dict[Card, Scores] = {}
        self._of_cards: dict[Cards, Scores] = {}

    def waste(self, nodes: Sequence[Cards], cpu: Scores, memory: Scores) -> Scores:
        """For each node, given its cards and its free CPU and memory."""
        parts = (slice(start, start + _NODES_AT_ONCE) for start in range(0, len(nodes), _NODES_AT_ONCE))
        return np.concatenate([self._waste(nodes[part], cpu[part], memory[part]) for part in parts])

    def _waste(self, nodes: Sequence[Cards], cpu: Scores, memory: Scores) -> Scores:
        profiles = np.array([self._profile(cards) for cards in nodes])
        by_host = np.minimum(_how_often(self._cpu, cpu), _how_often(self._memory, memory))
        free, usable, by_cards, per_pod, size = profiles[:, :, self._demand_of].transpose(1, 0, 2)
        pods = np.minimum(by_host, by_cards)
        by_kind = (free - usable * (pods > 0)) + (free - pods * per_pod)
        served, mean_size = free[:, 0], (size * self._weights).sum(axis=1)
        for left, need in zip((cpu, memory), self._mean_needs, strict=True):
            if need:
                served = np.minimum(served, np.maximum(left, 0) / need * mean_size)
        waste: Scores = (by_kind * self._weights).sum(axis=1) + (free[:, 0] - served)
        return waste

    def _profile(self, cards: Cards) -> Scores:
        """By demand: the free room, that on cards with room for it, how many pods fit, what each fills, its size."""
        if (profile := self._of_cards.get(cards)) is None:
            figures = np.zeros((len(_Figures._fields), len(self._demands)))
            for card in cards:
                figures += self._figures(card)
            free, usable, fitting, slots, filled, size = figures
            pods = np.floor(slots / self._cards) * (fitting >= self._cards)
            per_pod = self._cards * filled / np.maximum(slots, 1)
            profile = np.array([free, usable, pods, per_pod, self._cards * size / max(len(cards), 1)])
            _keep(self._of_cards, cards, profile)
        return profile

    def _figures(self, card: Card) -> Scores:
        if (figures := self._of_card.get(card)) is None:
            figures = np.array([_card_figures(card, demand) for demand in self._demands], np.float64).T
            _keep(self._of_card, card, figures)
        return figures


class _Figures(NamedTuple):
    """Of one card for one demand. Room is a share of the card."""

    free: float = 0
    usable: float = 0
    fitting: int = 0
    slots: int = 0
    filled: float = 0
    size: float = 0


@lru_cache(maxsize=4 * _PROFILES_KEPT)
def _card_figures(card: Card, demand: Demand) -> _Figures:
    model, (want,) = card.model, demand.wants
    if not model.memory:
        return _Figures()
    free = max(0, card.free_memory) / model.memory if model.healthy else 0
    offered = offer(card._replace(shunned=False), want, demand)
    memory = card.charge(want.memory_on(model), None if isinstance(offered, Lack) else offered)
    size = max(memory / model.memory, min(want.cores, ALL_CORES) / ALL_CORES)
    if isinstance(offered, Lack):
        return _Figures(free, size=size)
    limits = (model.most_sharers - card.sharers, 1), (card.free_memory, memory), (ALL_CORES - card.cores, want.cores)
    slots = max(1, min(left // each for left, each in limits if each))
    return _Figures(free, free, 1, slots, min(free, slots * size), size)


def _how_often(requests: Scores, free: Scores) -> Scores:
    """By node and kind."""
    return np.where(requests > 0, np.floor(np.maximum(free, 0)[:, None] / np.maximum(requests, 1)), np.inf)


def _keep(cache: dict[K, Scores], key: K, value: Scores) -> None:
    if len(cache) >= _PROFILES_KEPT:
        cache.clear()
    cache[key] = value
