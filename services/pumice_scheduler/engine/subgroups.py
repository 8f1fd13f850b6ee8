"""The parts of a gang that start whole or not at all, such as the partitions of a task."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from pumice_scheduler.engine.group_info import SubgroupRule
from pumice_scheduler.engine.task_states import ACTIVE, READY, READY_SOON, VIABLE, TaskState

if TYPE_CHECKING:
    from pumice_scheduler.engine.jobs import Task

_COUNTED = (ACTIVE, READY, READY_SOON, VIABLE)


class SubgroupKey(NamedTuple):
    rule: int
    """Its place among the group's rules, whose names need not differ."""
    values: tuple[str, ...]


@dataclass(eq=False, slots=True)
class Subgroup:
    key: SubgroupKey
    rule: SubgroupRule
    """Its `minimum` may be out of date: that is for `Subgroups` to know."""
    tasks: dict["Task", None] = field(default_factory=dict)
    counts: dict[frozenset[TaskState], int] = field(default_factory=lambda: dict.fromkeys(_COUNTED, 0))
    """Of its tasks that are ACTIVE, READY, READY_SOON and VIABLE."""

    def __str__(self) -> str:
        return "/".join(filter(None, (self.rule.name, *self.key.values)))

    @property
    def is_torn(self) -> bool:
        """Whether it has pods on nodes, but too few."""
        return self.counts[ACTIVE] > 0 and self.counts[READY] < self.rule.size

    @property
    def order(self) -> tuple[bool, int, SubgroupKey]:
        first = self.key.values[0] if self.key.values else ""
        return not self.is_torn, int(first) if first.isdecimal() else 0, self.key


class Subgroups:
    """Those of one job. A pod that no rule covers is in none."""

    def __init__(self, rules: tuple[SubgroupRule, ...]) -> None:
        self.rules = rules
        self.torn: dict[Subgroup, None] = {}
        self._by_key: dict[SubgroupKey, Subgroup] = {}
        self._whole: Counter[tuple[int, frozenset[TaskState]]] = Counter()

    def sorts_alike(self, rules: tuple[SubgroupRule, ...]) -> bool:
        """Whether these rules differ only in their minimums, which shrink as a job's pods finish."""
        return [rule._replace(minimum=0) for rule in rules] == [rule._replace(minimum=0) for rule in self.rules]

    def whole(self, rule: int, states: frozenset[TaskState]) -> int:
        """How many subgroups of a rule have their size in these states."""
        return self._whole[rule, states]

    def short_rule(self, states: frozenset[TaskState]) -> int | None:
        """The first rule with too few whole subgroups."""
        return next((index for index, rule in enumerate(self.rules) if self.whole(index, states) < rule.minimum), None)

    def subgroup_of(self, task: "Task") -> Subgroup | None:
        """Where a task's labels put it, be it filed or the stand-in for a lost pod. The subgroup may be empty."""
        key = self._key_of(task.info.labels)
        return key and (self._by_key.get(key) or Subgroup(key, self.rules[key.rule]))

    def file(self, task: "Task") -> None:
        """Put a task where its labels say."""
        subgroup = self.subgroup_of(task)
        if subgroup is task.subgroup:
            return
        self.unfile(task)
        if subgroup:
            task.subgroup = self._by_key[subgroup.key] = subgroup
            subgroup.tasks[task] = None
            self.recount(subgroup, TaskState.ABSENT, task.state)

    def unfile(self, task: "Task") -> None:
        if subgroup := task.subgroup:
            self.recount(subgroup, task.state, TaskState.ABSENT)
            del subgroup.tasks[task]
            task.subgroup = None
            if not subgroup.tasks:
                del self._by_key[subgroup.key]

    def recount(self, subgroup: Subgroup, old: TaskState, new: TaskState) -> None:
        size = subgroup.rule.size
        for states, before in subgroup.counts.items():
            if change := (new in states) - (old in states):
                subgroup.counts[states] = before + change
                self._whole[subgroup.key.rule, states] += (before + change >= size) - (before >= size)
        if subgroup.is_torn:
            self.torn[subgroup] = None
        else:
            self.torn.pop(subgroup, None)

    def _key_of(self, labels: Mapping[str, str]) -> SubgroupKey | None:
        for index, rule in enumerate(self.rules):
            values = tuple(labels.get(key, "") for key in rule.label_keys)
            if all(values) and (rule.selector is None or rule.selector.matches(labels)):
                return SubgroupKey(index, values)
        return None
