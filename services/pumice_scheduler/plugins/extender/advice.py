"""An extender's judgement on some pods of one job, as columns."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pumice_scheduler.engine.nodes import Mask, NodeTable, Scores
from pumice_scheduler.engine.plugin import Refusal
from pumice_scheduler.engine.reasons import Change
from pumice_scheduler.engine.shapes import Spanning
from pumice_scheduler.plugins.extender.questions import Judgement


class Columns(NamedTuple):
    passed: Mask
    refused: Mask
    refusals: list[Refusal]
    scores: Scores | None


class Advice(Spanning):
    """Pods that were judged alike share one, and so stay twins."""

    __slots__ = ("_columns", "_stamp", "judgement")

    def __init__(self, judgement: Judgement) -> None:
        self.judgement = judgement
        self._columns: Columns | None = None
        self._stamp = -1

    def columns(self, table: NodeTable) -> Columns:
        if self._columns is None or self._stamp != table.info_stamp:
            self._columns, self._stamp = _columns(self.judgement, table), table.info_stamp
        return self._columns


def unasked() -> Advice:
    return Advice(Judgement(passed=frozenset()))


def _columns(judgement: Judgement, table: NodeTable) -> Columns:
    # Evicting is never tried: nobody can tell which pods an extender minds.
    refusals = [
        Refusal(each.reason, _mask(each.nodes, table), also_ends_on=Change.ROOM if each.resolvable else Change.NONE)
        for each in judgement.objections
    ]
    refused = np.zeros(len(table.rows), np.bool_)
    for refusal in refusals:
        refused |= refusal.refused
    scores = np.zeros(len(table.rows)) if judgement.scores else None
    for name, score in judgement.scores:
        if scores is not None and (node := table.by_name.get(name)) and node.row >= 0:
            scores[node.row] = score
    return Columns(~refused if judgement.passed is None else _mask(judgement.passed, table), refused, refusals, scores)


def _mask(names: Iterable[str], table: NodeTable) -> Mask:
    mask = np.zeros(len(table.rows), np.bool_)
    mask[[node.row for name in names if (node := table.by_name.get(name)) and node.row >= 0]] = True
    return mask
