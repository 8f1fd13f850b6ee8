"""Keeps a scheduler to its NodeShard, and hands nodes over so that no two schedulers ever fill one at once.

A node is claimed in `nodesInUse` before it is used, and stays there until its last bind has been seen.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.facts.shards import ShardInfo, Sharding
from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.messages import Errand
from pumice_scheduler.engine.nodes import Mask, NodeView, Scores
from pumice_scheduler.engine.plugin import Plugin, Refusal
from pumice_scheduler.engine.reasons import Change
from pumice_scheduler.engine.shapes import Shape
from pumice_scheduler.engine.state import State
from pumice_scheduler.engine.task_states import TaskState

NOT_IN_SHARD = "node isn't in scheduler node shard"
_ABOVE_ANY_SCORE = 2.0**22


@dataclass(frozen=True, slots=True)
class ShardStatus(Errand):
    """What our shard's status should say, if the shard still is as `seen`."""

    seen: ShardInfo
    in_use: frozenset[str]

    @property
    def to_add(self) -> frozenset[str]:
        return self.seen.desired - self.in_use

    @property
    def to_remove(self) -> frozenset[str]:
        return self.in_use - self.seen.desired

    @property
    def is_shown(self) -> bool:
        return (self.seen.in_use, self.seen.to_add, self.seen.to_remove) == (self.in_use, self.to_add, self.to_remove)


def free_of_rivals(ours: ShardInfo, others: Sequence[ShardInfo]) -> frozenset[str]:
    return ours.desired.difference(*(other.in_use for other in others))


def to_claim(ours: ShardInfo, others: Sequence[ShardInfo]) -> frozenset[str]:
    """Of two shards that have claimed a node at the same moment and both want it, the first by name keeps it."""
    yielded = (other.in_use & other.desired for other in others if other.key < ours.key)
    return free_of_rivals(ours, others) | (ours.in_use & ours.desired).difference(*yielded)


class Shards(Plugin):
    """It is part of every configuration, and idle unless the flags turn sharding on."""

    def __init__(self, state: State, arguments: Arguments) -> None:
        super().__init__(state, arguments)
        self._settings, self._shards = state.catalog[Sharding], state.catalog[ShardInfo]
        self._versions = 0, 0
        self._sharding: Sharding | None = None
        self._ours: ShardInfo | None = None
        self._usable: frozenset[str] = frozenset()
        self._claimed: frozenset[str] = frozenset()
        self._given_up: frozenset[str] = frozenset()
        """Nodes whose release may be on its way to the API server, though the shard still shows them in use."""
        self._refusal = NOT_IN_SHARD
        self._draining: frozenset[str] | None = None
        """As of the last errand: nodes that we no longer claim, and on which binds are under way."""

    def begin_cycle(self) -> None:
        if self._settings.version and (versions := (self._settings.version, self._shards.version)) != self._versions:
            self._versions = versions
            for sharding in self._settings.of("").values():
                self._review(sharding)

    def filter(self, shape: Shape, nodes: NodeView) -> Iterable[Refusal]:
        if self._sharding and self._sharding.is_hard:
            return (Refusal(self._refusal, ~self._are_usable(nodes)),)
        return ()

    def score(self, shape: Shape, nodes: NodeView) -> Scores | None:
        if self._sharding and not self._sharding.is_hard:
            return np.where(self._are_usable(nodes), _ABOVE_ANY_SCORE, 0.0)
        return None

    def errands(self) -> Iterable[Errand]:
        if self._ours is None or self._draining == frozenset():
            return ()
        leaving = self._ours.in_use - self._claimed - self._given_up
        draining = frozenset(filter(self._has_binds_under_way, leaving))
        if draining == self._draining:
            return ()
        self._draining = draining
        self._given_up |= leaving - draining
        return (ShardStatus(self._ours, self._claimed | draining),)

    def _review(self, sharding: Sharding) -> None:
        name, shards = sharding.key.name, self._shards.of("") if self._shards.readable else {}
        ours, others = shards.get(name), [shard for each, shard in shards.items() if each != name]
        if ours != self._ours:
            self._given_up = frozenset()  # a write that was based on the old version can no longer succeed
        self._ours, self._draining = ours, None
        usable: frozenset[str] = frozenset()
        if ours:
            self._claimed = to_claim(ours, others) - self._given_up
            usable = free_of_rivals(ours, others)
            if not self.state.is_simulated:
                # One watch carries all shards in order, so whoever sees its own claim has seen every earlier one.
                usable &= ours.in_use - self._given_up
        refusal = NOT_IN_SHARD if ours else f"{NOT_IN_SHARD} ({self._why_none(name)})"
        is_all_new = (sharding, refusal) != (self._sharding, self._refusal)
        changed = list(self.state.nodes.by_name) if is_all_new else usable ^ self._usable
        self._sharding, self._usable, self._refusal = sharding, usable, refusal
        for node in filter(None, map(self.state.nodes.by_name.get, changed)):
            self.state.nodes.touch(node)
            self.state.announce(Change.NODES)

    def _why_none(self, name: str) -> str:
        if self._shards.readable:
            return f"NodeShard {name} does not exist"
        return "the scheduler cannot read NodeShards; its /readyz says why"

    def _are_usable(self, nodes: NodeView) -> Mask:
        return nodes.tracked(self, lambda node: node.name in self._usable) > 0

    def _has_binds_under_way(self, name: str) -> bool:
        node = self.state.nodes.by_name.get(name)
        return node is not None and any(map(_is_being_bound, node.tasks))


def _is_being_bound(task: Task) -> bool:
    return task.state in (TaskState.BINDING, TaskState.RELEASING) and not task.info.node
