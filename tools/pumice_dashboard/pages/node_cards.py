"""The shared cards of one node, with who is on each."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from pumice.api.objects import JsonObject, Key
from pumice_dashboard.cache.pods import PodRow
from pumice_scheduler.engine.inputs import NodeInfo
from pumice_simulator.cluster.notes import MALFORMED
from pumice_simulator.cluster.objects import annotations_of
from pumice_simulator.hardware.shared_cards import Card, in_annotations, registered


class CardRow(NamedTuple):
    name: str
    card: Card
    used: int
    pods: list[Key]


def card_rows(node: JsonObject, residents: Iterable[tuple[PodRow, JsonObject]]) -> list[CardRow]:
    try:
        cards = {name: card for each in registered(NodeInfo.of(node)).values() for name, card in each.items()}
    except MALFORMED:
        return []
    amounts: defaultdict[str, float] = defaultdict(float)
    pods: defaultdict[str, set[Key]] = defaultdict(set)
    for pod, raw in residents if cards else ():
        for held in in_annotations(annotations_of(raw), pod.requests):
            amounts[held.card] += held.amount
            pods[held.card].add(pod.key)
    return [CardRow(name, card, int(min(amounts[name], card.size)), sorted(pods[name])) for name, card in cards.items()]
