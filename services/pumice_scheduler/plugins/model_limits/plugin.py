from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.decisions import Standing
from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.nodes import Mask, Node, NodeView, Scores
from pumice_scheduler.engine.obstruction import Obstruction
from pumice_scheduler.engine.plugin import Plugin, Refusal
from pumice_scheduler.engine.queues import Queue
from pumice_scheduler.engine.reasons import Change, Code, Wait
from pumice_scheduler.engine.shapes import NodeRules, Shape, Spanning
from pumice_scheduler.engine.state import State
from pumice_scheduler.plugins.model_limits.ledger import Ledger, Shortage
from pumice_scheduler.plugins.model_limits.models import Cards, Models, cards_of
from pumice_scheduler.plugins.model_limits.quotas import ANY_OTHER, CARD_NAME, CARD_QUOTA, parse_names, parse_quota
from pumice_scheduler.plugins.model_limits.victims import OverQuota

# The order that a pod gives outweighs the usual scores, which come to some hundreds.
_POINTS_PER_PLACE = 2000.0
_MOST_NAMED = 4


@dataclass(frozen=True, slots=True)
class _Ask:
    """The trait of a pod that wants cards of certain models."""

    cards: Cards
    names: tuple[str, ...]

    def accepts(self, model: str) -> bool:
        return not self.names or model in self.names


@dataclass(frozen=True, slots=True)
class _LimitedAsk(_Ask, Spanning):
    """The trait of a pod that wants cards under a quota."""

    queue: str


class ModelLimits(Plugin):
    """A part of `predicates`."""

    def __init__(self, state: State, arguments: Arguments) -> None:
        super().__init__(state, arguments)
        self.ledger = Ledger(state)
        self._models = Models(state.nodes)

    def begin_cycle(self) -> None:
        for name in sorted(self.ledger.catch_up()):
            for job in queue.jobs if (queue := self.state.queues.by_name.get(name)) else ():
                self.state.reshape(job)

    def traits(self, task: Task) -> Hashable:
        group = task.job.spec
        text = task.info.annotations.get(CARD_NAME) or group.hints.get(CARD_NAME)
        is_limited = group.queue in self.ledger.quotas
        if not (text or is_limited) or not (cards := cards_of(task.info.shape.requests)):
            return None
        names = parse_names(text or "")
        return _LimitedAsk(cards, names, group.queue) if is_limited else _Ask(cards, names) if names else None

    def note_booking(self, task: Task, node: Node, times: int) -> None:
        if times < 0:
            self.ledger.release(task)
        elif self.ledger.quotas:
            self.ledger.charge(task, node)

    def queue_room(self, task: Task) -> Wait | None:
        """Only if more nodes would not help, since it hides the pod from autoscalers."""
        if not self.ledger.quotas or not isinstance(ask := self.traits(task), _LimitedAsk):
            return None
        for name, quota in self.ledger.quotas[ask.queue]:
            if quota.fault:
                message = f"queue {name} gives out no cards, since its {CARD_QUOTA} {quota.fault}"
                return Wait(message, Code.WAITING_FOR_QUEUE, Change.QUEUES)
        for resource, count in ask.cards:
            models = self._candidates(ask, resource, task.shape.rules)
            lacks = [lack for model in models if (lack := next(self.ledger.shortages(ask.queue, model, count), None))]
            if models and len(lacks) == len(models) and not self._could_add_a_model(ask, count, task.shape.rules):
                return _at_quota(lacks, count)
        return None

    def filter(self, shape: Shape, nodes: NodeView) -> Iterable[Refusal]:
        return self._other_models(ask, nodes) if shape.traits and (ask := shape.trait(self)) else ()

    def spanning_filter(self, shape: Shape, nodes: NodeView) -> Iterator[Refusal]:
        if not isinstance(ask := shape.trait(self), _LimitedAsk):
            return
        yield from self._other_models(ask, nodes)
        for resource, count in ask.cards:
            for model, mask in self._models.nodes_by_model(resource).items():
                for lack in self.ledger.shortages(ask.queue, model, count):
                    figures = f"{lack.used} of {lack.limit} {model} used"
                    reason = f"node(s) would pass the card quota of queue {lack.queue} ({figures})"
                    yield Refusal(reason, mask, resolvable=count <= lack.limit, also_ends_on=Change.QUEUES)

    def twins_interfere(self, shape: Shape) -> bool:
        return bool(shape.local) and isinstance(shape.trait(self), _LimitedAsk)

    def relative_score(self, shape: Shape, nodes: NodeView, candidates: Mask) -> Scores | None:
        if not shape.traits or not (ask := shape.trait(self)) or len(ask.names) < 2:
            return None
        scores = np.zeros(len(nodes))
        for model, mask in self._models.nodes_by_model(ask.cards[0][0]).items():
            if model in ask.names:
                scores[mask[nodes.rows]] = _POINTS_PER_PLACE * (len(ask.names) - ask.names.index(model))
        return scores

    def obstructs(self, shape: Shape) -> Obstruction | None:
        ask = shape.trait(self)
        return OverQuota(self.state.nodes, self.ledger, ask.queue, ask.cards) if isinstance(ask, _LimitedAsk) else None

    def queue_standing(self, queue: Queue) -> Standing | None:
        if (text := queue.spec.annotations.get(CARD_QUOTA)) is None:
            return None
        if (quota := parse_quota(text)).fault:
            return Standing(problems=(f"{CARD_QUOTA} {quota.fault}, so the queue gives out no cards",))
        present = self._models.in_cluster()
        if not present or not (absent := quota.limits.keys() - present - {ANY_OTHER}):
            return None
        return Standing(
            problems=(f"{CARD_QUOTA} lists {_some(absent)}, which no node has: they have {_some(present)}",)
        )

    def _other_models(self, ask: _Ask, nodes: NodeView) -> Iterator[Refusal]:
        for resource, _ in ask.cards if ask.names else ():
            wanted = np.zeros(len(nodes), np.bool_)
            for model, mask in self._models.nodes_by_model(resource).items():
                if model in ask.names:
                    wanted |= mask[nodes.rows]
            yield Refusal(f"node(s) didn't have the card model {'|'.join(ask.names[:_MOST_NAMED])}", ~wanted)

    def _candidates(self, ask: _Ask, resource: str, rules: NodeRules) -> list[str]:
        """The models of the nodes that the pod may use."""
        by_model = {name: mask for name, mask in self._models.nodes_by_model(resource).items() if ask.accepts(name)}
        if not (rules.selector or rules.required):
            return list(by_model)
        allowed = self.state.nodes.view().derived((self, rules), lambda node: rules.allow(node.name, node.labels))
        return [model for model, mask in by_model.items() if allowed[mask].any()]

    def _could_add_a_model(self, ask: _LimitedAsk, count: int, rules: NodeRules) -> bool:
        """Whether the queue has room in a model that no node has yet, as when a pool is scaled to zero."""
        keys = *rules.selector, *(each.key for term in rules.required or () for each in term.match_expressions)
        if any(key.endswith(".product") for key in keys):
            return False
        listed = {model for _, quota in self.ledger.quotas[ask.queue] for model in quota.limits if model != ANY_OTHER}
        absent = filter(ask.accepts, listed.union(ask.names) - self._models.in_cluster())
        return any(not any(self.ledger.shortages(ask.queue, model, count)) for model in absent)


def _at_quota(lacks: list[Shortage], count: int) -> Wait:
    lacks = sorted(lacks, key=lambda lack: -lack.limit)[:_MOST_NAMED]
    queue = lacks[0].queue
    figures = ", ".join(
        f"{lack.used} of {lack.limit} {lack.model} used" + ("" if lack.queue == queue else f" in queue {lack.queue}")
        for lack in lacks
    )
    message = f"queue {queue} is at its card quota: {figures}, and the pod asks for {count}"
    return Wait(message, Code.WAITING_FOR_QUEUE, Change.QUEUES | Change.ROOM | Change.NODES)


def _some(models: Iterable[str]) -> str:
    return ", ".join(sorted(models)[: 2 * _MOST_NAMED])
