"""Two ways to keep the nodes with scarce resources for the pods that need them."""

from collections.abc import Iterator

import numpy as np

from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.nodes import NodeView, Scores
from pumice_scheduler.engine.plugin import Refusal
from pumice_scheduler.engine.reasons import Change
from pumice_scheduler.engine.resources import CPU, MEMORY
from pumice_scheduler.engine.shapes import Shape
from pumice_scheduler.engine.state import State

_PROPORTION_UNITS = {CPU: 1000, MEMORY: 10**9}


class Avoidance:
    """`sra`: the fewer scarce resources a node has, the better."""

    def __init__(self, arguments: Arguments) -> None:
        enabled, weight = arguments.boolean("enable", False), arguments.integer("weight", 0)
        given = arguments.section("resourceWeight")
        weights = {name: given.integer(name, 1) for name in arguments.listed("resources")}
        self._weights = {name: max(each, 1) for name, each in weights.items() if each}
        self._points = 100 * weight if enabled else 0

    def score(self, shape: Shape, nodes: NodeView) -> Scores | None:
        if not self._points or not self._weights:
            return None
        present = np.zeros(len(nodes))
        for name, weight in self._weights.items():
            present += weight * (nodes.allocatable(name) > 0)
        suits = np.logical_and.reduce([nodes.allocatable(name) > 0 for name in shape.requests])
        return np.where(suits, self._points * (1 - present / sum(self._weights.values())), 0.0)


class Proportions:
    """`proportional`: each idle unit of a scarce resource keeps some cpu and memory from pods that want none."""

    def __init__(self, arguments: Arguments) -> None:
        enabled, given = arguments.boolean("enable", False), arguments.section("resourceProportion")
        kept = {
            scarce: {name: _proportion(given, f"{scarce}.{name}") * unit for name, unit in _PROPORTION_UNITS.items()}
            for scarce in arguments.listed("resources")
        }
        self._kept = kept if enabled else {}
        self._in_use: list[int] = []

    def review(self, state: State) -> None:
        """A pod's coming can lift a refusal too, by taking idle units. The engine announces only its leaving."""
        in_use = [int(state.nodes.view().used(scarce).sum()) for scarce in self._kept]
        if in_use != self._in_use:
            self._in_use = in_use
            state.announce(Change.NEIGHBOURS)

    def apply_to(self, shape: Shape) -> bool:
        return bool(self._kept) and self._kept.keys().isdisjoint(shape.requests)

    def refusals(self, shape: Shape, nodes: NodeView) -> Iterator[Refusal]:
        for scarce, kept in self._kept.items() if self.apply_to(shape) else ():
            units = nodes.idle(scarce)
            short = [nodes.idle(name) - float(shape.requests.get(name, 0)) < units * kept[name] for name in kept]
            yield Refusal(
                f"proportional of resource {scarce} check failed",
                (units > 0) & np.logical_or.reduce(short),
                also_ends_on=Change.ROOM | Change.NEIGHBOURS,
            )


def _proportion(given: Arguments, name: str) -> float:
    proportion = given.number(name, 1.0)
    return proportion if proportion >= 0 else 1.0
