"""Volcano's series for each vGPU card. They are read off the engine's latest reports."""

from collections.abc import Callable, Iterator
from functools import partial
from operator import attrgetter

from pumice.api.objects import Key
from pumice.runtime.metrics import LiveMetric, Row
from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.plugins.deviceshare.nvidia.modes import VGPU_ENABLE
from pumice_scheduler.plugins.deviceshare.nvidia.usage import CardReport, CardUsage, PodShare
from pumice_scheduler.shell.caches import NodeView
from pumice_scheduler.shell.port import Port

_CARD = "devID", "NodeName"
_POD = *_CARD, "podName"


def _gauge(name: str, documentation: str, labels: tuple[str, ...]) -> LiveMetric:
    return LiveMetric(f"volcano_vgpu_device_{name}", documentation, labels)


_OF_CARDS: dict[LiveMetric, Callable[[CardUsage], int]] = {
    _gauge("shared_number", "Containers that share the card", _CARD): lambda card: len(card.shares),
    _gauge("allocated_memory", "Memory of the card that pods hold", _CARD): attrgetter("memory_used"),
    _gauge("allocated_cores", "Percent of the card's cores that pods hold", _CARD): attrgetter("cores_used"),
    _gauge("memory_limit", "The card's memory", _CARD): attrgetter("memory"),
}
_OF_PODS: dict[LiveMetric, Callable[[PodShare], int]] = {
    _gauge("memory_allocation_for_a_certain_pod", "Memory of the card that a pod holds", _POD): attrgetter("memory"),
    _gauge("core_allocation_for_a_certain_pod", "Percent of its cores that a pod holds", _POD): attrgetter("cores"),
}


def install(port: Port) -> None:
    series = _CardSeries(port)
    port.errands[CardReport] = series.take
    port.caches.nodes.subscribe(series.node_changed)
    for metric, of_card in _OF_CARDS.items():
        metric.read_from(partial(series.by_card, of_card))
    for metric, of_share in _OF_PODS.items():
        metric.read_from(partial(series.by_pod, of_share))


class _CardSeries:
    def __init__(self, port: Port) -> None:
        self._nodes, self._configuration = port.caches.nodes, port.configuration
        self._cards: dict[str, list[CardUsage]] = {}

    def take(self, report: CardReport) -> None:
        """The engine lags behind the cache, and nothing may be kept of a node that has gone."""
        for node, cards in report.nodes.items():
            if cards and Key("", node) in self._nodes:
                self._cards[node] = cards
            else:
                self._cards.pop(node, None)

    def node_changed(self, key: Key, _: NodeView | None, new: NodeView | None) -> None:
        if new is None:
            self._cards.pop(key.name, None)

    def by_card(self, figure: Callable[[CardUsage], int]) -> list[Row]:
        return [(card.id, node, figure(card)) for node, card in self._all()]

    def by_pod(self, figure: Callable[[PodShare], int]) -> Iterator[Row]:
        """The series has no namespace, so namesakes add up."""
        for node, card in self._all():
            amounts: dict[str, int] = {}
            for share in card.shares:
                amounts[share.pod.name] = amounts.get(share.pod.name, 0) + figure(share)
            yield from ((card.id, node, pod, amount) for pod, amount in amounts.items())

    def _all(self) -> Iterator[tuple[str, CardUsage]]:
        plugins = (each for tier in self._configuration.current.tiers for each in tier if each.name == "deviceshare")
        if any(Arguments(each.name, each.arguments).boolean(VGPU_ENABLE, False) for each in plugins):
            yield from ((node, card) for node, cards in self._cards.items() for card in cards)
