"""The ways of giving a pod cards on one node that are worth comparing."""

from functools import lru_cache
from typing import NamedTuple

from pumice_scheduler.plugins.deviceshare.nvidia.cards import Cards, Demand
from pumice_scheduler.plugins.deviceshare.nvidia.fitting import Choice, Lack, Order, choose, pick, with_choice


class Option(NamedTuple):
    choice: Choice
    after: Cards


@lru_cache(maxsize=2048)
def options(cards: Cards, demand: Demand | None) -> tuple[Option, ...]:
    """Every card for a pod that wants one; else the fullest and the least shared. The fullest come first.

    A pod that gets no card here has one option, which leaves them as they are.
    """
    found: list[Choice | Lack] = []
    if demand and sum(want.cards for want in demand.wants) == 1:
        for card in sorted(dict.fromkeys(cards), key=lambda card: -card.memory):
            picked = pick(cards, cards.index(card), demand.wants[0], demand)
            found.append(picked if isinstance(picked, Lack) else (picked,))
    elif demand:
        found = [choose(cards, demand, order) for order in (Order.FULLEST, Order.LEAST_SHARED)]
    choices = [choice for choice in dict.fromkeys(found) if not isinstance(choice, Lack)]
    return tuple(Option(choice, with_choice(cards, choice)) for choice in choices or [()])
