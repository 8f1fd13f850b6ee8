"""Brings all pods' cgroups in line with their plans, in an order that the kernel accepts."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from pumice_agent.cgroups import hold
from pumice_agent.cgroups.knobs import UNLIMITED, Knob, Knobs
from pumice_agent.cgroups.layout import CgroupError
from pumice_agent.cgroups.plan import Change, History, Intent, PodPlan
from pumice_agent.cgroups.tree import Tree
from pumice_agent.features import Feature
from pumice_agent.problems import Problems
from pumice_agent.views import BEST_EFFORT, PodView

_THROTTLES = (Feature.CPU_THROTTLE, Feature.INTERFERENCE)
_WRITING_NOTHING = frozenset({Feature.OVERSUBSCRIPTION, Feature.EVICTION})


@dataclass
class Outcome:
    marks: set[Feature]
    """Those that the Node must hold: of what is in force, and of what is still to be undone."""
    problems: Problems = field(default_factory=Problems)
    writes: Counter[str] = field(default_factory=Counter)
    """By feature."""


class Writer:
    def __init__(self, tree: Tree) -> None:
        self._knobs = Knobs(tree)
        self._class = tree.layout.of_class(BEST_EFFORT)
        self._histories: dict[str, History] = {}

    def apply(self, pods: Sequence[PodView], intent: Intent) -> Outcome:
        """A change whose mark the Node does not hold yet waits for a later call."""
        outcome = Outcome(set(intent.on - _WRITING_NOTHING))
        intent = hold.placed(intent, pods)
        pods = [pod for pod in pods if not pod.static]
        changes = self._class_changes(intent)
        if intent.class_quota is None:
            with outcome.problems.noting():
                intent = replace(intent, class_quota=self._knobs.get(self._class, Knob.QUOTA))
        if not self._histories:  # an earlier agent may have held any of them
            self._histories = {pod.uid: History({Feature.INTERFERENCE}) for pod in pods if pod.level.offline}
        self._histories = {pod.uid: self._histories.get(pod.uid) or History() for pod in pods}
        for pod in pods:
            plan = PodPlan(pod, intent, self._knobs, self._histories[pod.uid])
            changes += plan.changes.values()
            outcome.problems += plan.problems
            self._histories[pod.uid].features = plan.features
        for change in sorted((each for each in changes if each.mark in intent.marks), key=self._turn):
            known = len(outcome.problems)
            with outcome.problems.noting(change.pod, may_be_missing=change.undo):
                if not change.knob.holds(self._knobs.get(change.cgroup, change.knob), change.value):
                    self._knobs.set(change.cgroup, change.knob, change.value)
                    outcome.writes[change.mark] += 1
            if len(outcome.problems) > known:
                outcome.marks.add(change.mark)
                if change.pod:
                    self._histories[change.pod.uid].features.add(change.mark)
        return outcome

    def _class_changes(self, intent: Intent) -> list[Change]:
        stored = [feature for feature in _THROTTLES if feature in intent.marks]
        if intent.class_quota is None or not stored:
            return []
        if in_force := [feature for feature in stored if feature in intent.on]:
            return [Change(self._class, Knob.QUOTA, intent.class_quota, in_force[0], None)]
        return [Change(self._class, Knob.QUOTA, UNLIMITED, stored[0], None, undo=True)]

    def _turn(self, change: Change) -> tuple[int, int]:
        """At no time may a burst exceed its quota, a v1 quota exceed its parent's, or an idle cgroup get a weight."""
        if change.knob is Knob.IDLE:
            return (4 if change.value else 0), 0
        if change.knob not in (Knob.QUOTA, Knob.BURST):
            return 3, 0
        rises = False
        with suppress(CgroupError):  # the write itself will tell
            rises = change.value > (self._knobs.get(change.cgroup, change.knob) or 0)
        if change.knob is Knob.BURST:
            return (4 if rises else 0), 0
        return (1, len(change.cgroup)) if rises else (2, -len(change.cgroup))
