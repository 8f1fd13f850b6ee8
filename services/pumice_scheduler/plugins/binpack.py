import numpy as np

from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.nodes import NodeView, Scores
from pumice_scheduler.engine.plugin import Plugin
from pumice_scheduler.engine.resources import CPU, MEMORY
from pumice_scheduler.engine.shapes import Shape
from pumice_scheduler.engine.state import State


class BinPack(Plugin):
    """Prefers fuller nodes, which leaves others empty for large pods."""

    def __init__(self, state: State, arguments: Arguments) -> None:
        super().__init__(state, arguments)
        self._weight = arguments.integer("binpack.weight", 1)
        listed = filter(None, map(str.strip, arguments.text("binpack.resources", "").split(",")))
        weights = {name: arguments.integer(f"binpack.resources.{name}", 1) for name in listed}
        weights |= {name: arguments.integer(f"binpack.{name}", 1) for name in (CPU, MEMORY)}
        self._weights = {name: 1 if weight < 0 else weight for name, weight in weights.items() if weight}

    def score(self, shape: Shape, nodes: NodeView) -> Scores | None:
        weights = {name: weight for name, weight in self._weights.items() if name in shape.requests}
        if not self._weight or not weights:
            return None
        total, overflows = np.zeros(len(nodes)), np.zeros(len(nodes), np.bool_)
        for name, weight in weights.items():
            fraction = (nodes.used(name) + float(shape.requests[name])) / np.maximum(nodes.allocatable(name), 1)
            overflows |= fraction > 1
            total += weight * fraction
        return np.where(overflows, 0.0, total * (100 * self._weight / sum(weights.values())))
