"""The strategy lowNodeUtilization: which nodes are high and low, and how much may move between them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.inputs import NodeInfo
from pumice_scheduler.engine.loads import NOMINAL
from pumice_scheduler.engine.resources import BATCH, Resources

STRATEGY = "lowNodeUtilization"

Percents = Mapping[str, float]


class Marks(NamedTuple):
    low: Percents
    target: Percents

    @classmethod
    def read(cls, params: Arguments) -> Self:
        sections = params.section("thresholds"), params.section("targetThresholds")
        for section in sections:
            section.no_effect("pods", "only cpu and memory are measured")
        return cls(*({name: section.percent(name, 100) for name in NOMINAL} for section in sections))


def read_strategies(arguments: Arguments) -> Marks | None:
    """None if nothing is to be done. The default strategy with its default marks finds no node high."""
    marks = None
    for item in arguments.sequence("strategies"):
        if isinstance(item, str):
            arguments.remark("strategies", "has no effect where an entry is not a mapping with name and params")
        elif item.text("name", "") == STRATEGY and marks is None:
            marks = Marks.read(item.section("params"))
        else:
            item.remark("name", f"has no effect: the only strategy is {STRATEGY}, and its first entry counts")
            item.no_effect("params", "its strategy has none")
    return marks


@dataclass
class High:
    info: NodeInfo
    percent: dict[str, float]
    """Less the requests of the pods that have been taken."""


class Balance:
    def __init__(self, marks: Marks, nodes: Iterable[tuple[NodeInfo, Percents]]) -> None:
        self.marks = marks
        self.low: set[str] = set()
        self._high: list[High] = []
        self._room = dict.fromkeys(NOMINAL, 0.0)
        for info, percent in nodes:
            if not info.cordoned and all(percent[name] < marks.low[name] for name in NOMINAL):
                self.low.add(info.name)
                for name in NOMINAL:
                    self._room[name] += (marks.target[name] - percent[name]) * info.allocatable.get(name, 0) / 100
            elif any(percent[name] > marks.target[name] for name in NOMINAL):
                self._high.append(High(info, dict(percent)))

    def high(self) -> Iterator[High]:
        """The busiest first, for as long as there is room."""
        for node in sorted(self._high, key=lambda node: (-sum(node.percent.values()), node.info.name)):
            if self.wants_relief(node):
                yield node

    def wants_relief(self, node: High) -> bool:
        is_high = any(node.percent[name] >= self.marks.target[name] for name in NOMINAL)
        return is_high and min(self._room.values()) > 0

    def take(self, node: High, requests: Resources) -> None:
        for name in NOMINAL:
            amount = requests.get(name, 0) + requests.get(BATCH[name], 0)
            self._room[name] -= amount
            node.percent[name] -= 100 * amount / (node.info.capacity.get(name) or node.info.allocatable.get(name) or 1)
