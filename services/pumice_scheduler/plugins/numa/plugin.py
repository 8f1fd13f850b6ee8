"""The plugin proper: a ledger for each node whose kubelet aligns CPUs, and the answers that follow from them."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.facts.numa import NumaReport
from pumice_scheduler.engine.grants import Grant
from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.nodes import Mask, Node, NodeView, Scores
from pumice_scheduler.engine.obstruction import Obstruction, Rank
from pumice_scheduler.engine.plugin import Plugin, Refusal
from pumice_scheduler.engine.reasons import Change, Code, Wait
from pumice_scheduler.engine.shapes import Shape
from pumice_scheduler.engine.state import State
from pumice_scheduler.engine.task_states import TaskState
from pumice_scheduler.engine.timers import Timers
from pumice_scheduler.plugins.numa.cpus import assign
from pumice_scheduler.plugins.numa.ledger import CpuGrant, Ledger
from pumice_scheduler.plugins.numa.needs import Need, need_of
from pumice_scheduler.plugins.numa.verdicts import Objection, in_the_way, judge

_MOST_OBJECTIONS = 4096
_UNREADABLE = Wait(
    "the scheduler cannot read Numatopologies, which the pod's NUMA policy needs; its /readyz says why",
    Code.SCHEDULER_ERROR,
    Change.NODES,
)


class NumaAware(Plugin):
    def __init__(self, state: State, arguments: Arguments) -> None:
        super().__init__(state, arguments)
        self._weight = arguments.integer("weight", 1)
        self._shelf, self._version = state.catalog[NumaReport], -1
        self._reports: dict[str, NumaReport] = {}
        self._ledgers: dict[str, Ledger] = {}
        self._unreviewed: dict[str, None] = {}
        self._reviews: Timers[str] = Timers()
        self._objections: dict[Objection, int] = {}
        """Numbered from 0, so that a column can hold them. They are cleared with the columns, by `_era`."""
        self._numbered: list[Objection] = []
        self._era = 0

    def begin_cycle(self) -> None:
        state = self.state
        if self._shelf.version != self._version:
            self._take_reports()
        self._unreviewed.update(dict.fromkeys(self._reviews.due(state.now)))
        for name in self._unreviewed:
            if (ledger := self._ledgers.get(name)) and (node := state.nodes.by_name.get(name)):
                before = ledger.room(node)
                ledger.review(node, state.now)
                if ledger.room(node) != before:
                    state.nodes.touch(node)
                    state.announce(Change.NODES)
                if ledger.due is not None:
                    self._reviews.set(name, ledger.due)
        self._unreviewed.clear()
        if (due := self._reviews.next_deadline()) is not None:
            state.alarms.set(Change.CYCLE, due)
        if len(self._numbered) > _MOST_OBJECTIONS:
            self._objections, self._numbered, self._era = {}, [], self._era + 1

    def traits(self, task: Task) -> Need | None:
        return need_of(task.info)

    def pre_filter(self, task: Task) -> Wait | None:
        need = None if self._shelf.readable else task.shape.trait(self)
        return _UNREADABLE if need and need.policy else None

    def filter(self, shape: Shape, nodes: NodeView) -> Iterable[Refusal]:
        if (need := shape.trait(self)) and (need.policy or self._ledgers):
            outcomes = nodes.tracked((self, self._era, need), partial(self._outcome, need))
            for outcome in np.unique(outcomes[outcomes < 0]).tolist():
                reason, resolvable, for_now = self._numbered[~outcome]
                yield Refusal(reason, outcomes == outcome, resolvable, for_now=for_now)

    def relative_score(self, shape: Shape, nodes: NodeView, candidates: Mask) -> Scores | None:
        if not ((need := shape.trait(self)) and need.policy):
            return None
        used = np.maximum(nodes.tracked((self, self._era, need), partial(self._outcome, need)), 0)
        if not (most := int(used[candidates].max(initial=0))):
            return None
        scores: Scores = float(self._weight) * (100 - 100 * np.minimum(used, most) // most)
        return scores

    def twins_interfere(self, shape: Shape) -> bool:
        return bool(self._ledgers and (need := shape.trait(self)) and need.sizes)

    def grant(self, task: Task, node: Node, state: TaskState) -> Grant | None:
        if not ((ledger := self._ledgers.get(node.name)) and (need := task.shape.trait(self)) and need.sizes):
            return None
        room, report = ledger.room(node), ledger.report
        free = room.later if state is TaskState.PIPELINED else room.likely
        assignment = assign(report.layout, report.policy, free, need.sizes)
        return CpuGrant(assignment.cpus) if assignment.refused is None else None

    def note_booking(self, task: Task, node: Node, times: int) -> None:
        if node.name in self._ledgers:
            self._unreviewed[node.name] = None

    def obstructs(self, shape: Shape) -> Obstruction | None:
        return partial(self._obstructing, shape.trait(self)) if self.twins_interfere(shape) else None

    def _obstructing(self, need: Need, node: Node, rank: Rank) -> list[Task] | None:
        ledger = self._ledgers.get(node.name)
        return in_the_way(ledger, node, need, rank) if ledger else []

    def _take_reports(self) -> None:
        old, self._reports, self._version = self._reports, dict(self._shelf.of("")), self._shelf.version
        changed = [name for name, report in self._reports.items() if old.get(name) is not report]
        for name in (*changed, *(old.keys() - self._reports.keys())):
            report, ledger = self._reports.get(name), self._ledgers.pop(name, None)
            if report and report.aligns and report.allocatable is not None:
                if ledger is None or ledger.report.layout.numa_nodes != report.layout.numa_nodes:
                    ledger = Ledger(report)
                ledger.report, self._ledgers[name], self._unreviewed[name] = report, ledger, None
            if node := self.state.nodes.by_name.get(name):
                self.state.nodes.touch(node)
        self.state.announce(Change.NODES)

    def _outcome(self, need: Need, node: Node) -> int:
        """How many NUMA nodes the pod would use, or below 0 the complement of an objection's number."""
        verdict = judge(self._reports.get(node.name), self._ledgers.get(node.name), node, need)
        if isinstance(verdict, int):
            return verdict
        if verdict not in self._objections:
            self._objections[verdict] = len(self._numbered)
            self._numbered.append(verdict)
        return ~self._objections[verdict]
