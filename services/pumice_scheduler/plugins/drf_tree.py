"""The tree of hierarchical DRF: from a queue's annotations if it has them, else from spec.parent and spec.weight."""

import math
from dataclasses import dataclass, field

from pumice.api.keys import HIERARCHY, HIERARCHY_WEIGHTS, ROOT_QUEUE
from pumice_scheduler.engine.queues import MOST_LEVELS, Queue, Queues
from pumice_scheduler.engine.resources import Tally, add
from pumice_scheduler.plugins.ceilings import parent_of


@dataclass(eq=False, slots=True)
class Branch:
    weight: float
    rank: int
    allocated: Tally = field(default_factory=dict)
    children: dict[str, "Branch"] = field(default_factory=dict)
    queues: int = 0
    """How many queues end here or further down."""


class Tree:
    """It lasts until a Queue changes."""

    def __init__(self, queues: Queues) -> None:
        self.revision, self._moved = queues.revision, queues.moved
        self.problems: dict[Queue, list[str]] = {}
        self._top, self._size = Branch(1, 0), 0
        self._paths: dict[Queue, list[Branch]] = {}
        self._counted: dict[Queue, Tally] = {}
        for queue in sorted(queues.existing(), key=lambda queue: (len(queue.lineage), queue.spec.created, queue.name)):
            self.problems[queue] = []
            self._paths[queue] = self._annotated(queue) or self._by_parent(queue)
            for branch in self._paths[queue]:
                branch.queues += 1
        for queue, path in self._paths.items():
            if not path or path[-1].queues > 1:
                # Its own jobs compete with the queues under it, or beside it at the same place.
                self._paths[queue] = [*path, self._branch(1)]
            self._count(queue)

    def path(self, queue: Queue) -> list[Branch]:
        """From just below root to a leaf that is the queue's alone, with the sums as they are now."""
        while self._moved:
            if (moved := self._moved.popitem()[0]) in self._paths:
                self._count(moved)
        return self._paths[queue]

    def _count(self, queue: Queue) -> None:
        for branch in self._paths[queue]:
            add(branch.allocated, self._counted.get(queue, {}), -1)
            add(branch.allocated, queue.allocated)
        self._counted[queue] = dict(queue.allocated)

    def _branch(self, weight: float) -> Branch:
        self._size += 1
        return Branch(weight, self._size)

    def _extend(self, path: list[Branch], name: str, weight: float) -> list[Branch]:
        children = (path[-1] if path else self._top).children
        if name not in children:
            children[name] = self._branch(weight)
        return [*path, children[name]]

    def _by_parent(self, queue: Queue) -> list[Branch]:
        if queue.name == ROOT_QUEUE:
            return []
        parent = parent_of(queue)
        return self._extend(self._paths[parent] if parent else [], queue.name, queue.spec.weight)

    def _annotated(self, queue: Queue) -> list[Branch]:
        (path_text, weights_text), problems = queue.spec.hierarchy, self.problems[queue]
        if not path_text:
            if weights_text:
                problems.append(f"{HIERARCHY_WEIGHTS} has no effect without {HIERARCHY}")
            return []
        names, texts = path_text.split("/"), weights_text.split("/") if weights_text else []
        if not all(names) or len(names) > MOST_LEVELS:
            problems.append(f"{HIERARCHY} must be a path of 1 to {MOST_LEVELS} names: spec.parent is used in its place")
            return []
        if len(texts) != len(names):
            counts = f"{HIERARCHY} has {len(names)} parts and {HIERARCHY_WEIGHTS} {len(texts)}"
            problems.append(f"{counts}: a missing weight is 1")
        weights = [_weight(text) for text in texts[: len(names)]] + [1.0] * (len(names) - len(texts))
        if None in weights:
            problems.append(f"{HIERARCHY_WEIGHTS} has a weight that is not a number of at least 1: it counts as 1")
        path: list[Branch] = []
        for name, weight in list(zip(names, weights, strict=True))[names[0] == ROOT_QUEUE :]:
            path = self._extend(path, name, weight or 1)
            if weight and path[-1].weight != weight:
                problems.append(f"another queue gives {name[:63]} the weight {path[-1].weight:g}, which is used")
        return path


def _weight(text: str) -> float | None:
    try:
        weight = float(text)
    except ValueError:
        return None
    return weight if 1 <= weight < math.inf else None
