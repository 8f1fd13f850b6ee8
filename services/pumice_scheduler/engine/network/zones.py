"""What a search for a domain is told, and what it tells the search for nodes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from pumice_scheduler.engine.nodes import Column, Mask, NodeView, Scores


@dataclass(frozen=True, slots=True)
class DomainSearch:
    most_for_eviction: int = 8
    """How many domains of each tier a search for victims tries."""


@dataclass(frozen=True, eq=False, slots=True)
class Zone:
    """The nodes that a pod may go to."""

    rows: Mask
    now: bool = False
    """Whether only room that is free now counts."""


class CellTaste(ABC):
    """A taste that is equal for nodes on the same switches, and that a pod raises most for the cell that it goes to.

    So it need not be scored again for as long as pods go to one cell.
    """

    shifts = False

    @abstractmethod
    def by_cell(self) -> tuple[Scores, Column]:
        """The scores, and the cell of each node."""

    def score(self, nodes: NodeView, candidates: Mask) -> Scores:
        scores, cells = self.by_cell()
        return scores[cells]
