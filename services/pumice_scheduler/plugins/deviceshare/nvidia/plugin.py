"""Filters, scores and assigns NVIDIA cards, in whichever scheme is switched on."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from functools import partial

import numpy as np

from pumice_scheduler.engine.features import Feature
from pumice_scheduler.engine.grants import Grant
from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.nodes import Column, Node, NodeView
from pumice_scheduler.engine.obstruction import Obstruction
from pumice_scheduler.engine.plugin import Plugin, Refusal
from pumice_scheduler.engine.shapes import Shape
from pumice_scheduler.engine.state import State
from pumice_scheduler.engine.task_states import TaskState
from pumice_scheduler.plugins.deviceshare.nvidia.cards import Cards, Demand
from pumice_scheduler.plugins.deviceshare.nvidia.fitting import Choice, Lack, choose, repeated
from pumice_scheduler.plugins.deviceshare.nvidia.ledger import Ledger
from pumice_scheduler.plugins.deviceshare.nvidia.scheme import Scheme
from pumice_scheduler.plugins.deviceshare.nvidia.victims import in_the_way

# A node's answer is 0, or a Lack with perhaps one of these added.
FOR_NOW, FOR_GOOD = 32, 64
_CHOICES_KEPT = 2048


class SharedCards(Plugin):
    def __init__(self, state: State, scheme: Scheme) -> None:
        self.state, self.scheme = state, scheme
        self.ledger = Ledger(state.nodes, scheme)
        self.chooser: Callable[[Shape, Node, Cards, Demand], Choice] | None = None
        """Chooses in place of the scheme's order, among cards that are known to have room."""
        self._last_choices: OrderedDict[str, tuple[str, Choice]] = OrderedDict()
        """By UID, the node and the cards that pods were last promised."""

    def evaluates(self) -> Iterable[Feature]:
        return (self.scheme.feature,)

    def traits(self, task: Task) -> Hashable:
        return self.scheme.demand(task.info)

    def twins_interfere(self, shape: Shape) -> bool:
        return shape.trait(self) is not None

    def note_booking(self, task: Task, node: Node, times: int) -> None:
        if times > 0:
            self.ledger.add(task, node)
        else:
            self.ledger.remove(task, node)

    def filter(self, shape: Shape, nodes: NodeView) -> Iterable[Refusal]:
        if demand := shape.trait(self):
            answers = self.answers(demand, nodes)
            for answer in np.flatnonzero(np.bincount(answers)).tolist():
                if answer:
                    reason = self.scheme.reason(Lack(answer % FOR_NOW), demand)
                    yield Refusal(reason, answers == answer, answer < FOR_GOOD, for_now=bool(answer & FOR_NOW))

    def answers(self, demand: Demand, nodes: NodeView) -> Column:
        return nodes.tracked((self, demand), partial(self._answer, demand))

    def obstructs(self, shape: Shape) -> Obstruction | None:
        demand = shape.trait(self)
        return partial(in_the_way, self.ledger, demand, self.scheme.order) if demand else None

    def grant(self, task: Task, node: Node, state: TaskState) -> Grant | None:
        if not (demand := task.shape.trait(self)):
            return None
        now, later = self.ledger.outlook(node, demand)
        if not (choice := self._choice(task, node, later if state is TaskState.PIPELINED else now, demand)):
            return None
        if state is TaskState.PIPELINED:
            self._remember(task, node, choice)
        return self.scheme.grant(node.name, self.ledger.inventory(node), choice)

    def _answer(self, demand: Demand, node: Node) -> int:
        (now, later), order = self.ledger.outlook(node, demand), self.scheme.order
        if not isinstance(lack := choose(now, demand, order), Lack):
            return 0
        if later is not now and not isinstance(choose(later, demand, order), Lack):
            return lack + FOR_NOW
        if isinstance(lasting := choose(self.ledger.inventory(node).empty, demand, order), Lack):
            return lasting + FOR_GOOD
        return lack

    def _choice(self, task: Task, node: Node, cards: Cards, demand: Demand) -> Choice:
        """Pods that others were evicted for keep to the cards on which they were found to fit together."""
        if task.job.claiming:
            name, earlier = self._last_choices.get(task.info.uid, ("", ()))
            if name == node.name and (again := repeated(cards, demand, earlier)):
                return again
        if isinstance(choice := choose(cards, demand, self.scheme.order), Lack):
            return ()
        return self.chooser(task.shape, node, cards, demand) if self.chooser else choice

    def _remember(self, task: Task, node: Node, choice: Choice) -> None:
        self._last_choices[task.info.uid] = node.name, choice
        self._last_choices.move_to_end(task.info.uid)
        if len(self._last_choices) > _CHOICES_KEPT:
            self._last_choices.popitem(last=False)
