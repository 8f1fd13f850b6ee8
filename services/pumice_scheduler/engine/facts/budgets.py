"""PodDisruptionBudgets."""

import math
from dataclasses import dataclass
from typing import Self

from pumice.api.kinds import DISRUPTION_BUDGET
from pumice.api.objects import JsonObject
from pumice.api.selectors import LabelSelector
from pumice_scheduler.engine.facts.catalog import Fact, key_of
from pumice_scheduler.engine.reasons import Change


@dataclass(frozen=True, slots=True)
class Budget(Fact):
    kind = DISRUPTION_BUDGET
    news = Change.PROTECTION

    selector: LabelSelector
    is_current: bool
    """Whether the status was worked out for the present spec."""
    allowed: int
    healthy: int
    expected: int
    """Of use only as a sign that the status was written again."""
    disrupted: frozenset[str]
    """The names of the pods that the Eviction API has charged to it already."""

    @classmethod
    def of(cls, raw: JsonObject) -> Self | None:
        """As for kube-scheduler's preemption, an empty selector covers no pod."""
        selector = LabelSelector.model_validate((raw.get("spec") or {}).get("selector") or {})
        if not (selector.match_labels or selector.match_expressions):
            return None
        status = raw.get("status") or {}
        # Only a status that was set by hand allows a disruption without saying for which generation.
        observed = status.get("observedGeneration", math.inf if status.get("disruptionsAllowed") else 0)
        return cls(
            key=key_of(raw),
            selector=selector,
            is_current=observed >= raw["metadata"].get("generation", 1),
            allowed=status.get("disruptionsAllowed", 0),
            healthy=status.get("currentHealthy", 0),
            expected=status.get("expectedPods", 0),
            disrupted=frozenset(status.get("disruptedPods") or ()),
        )


FACTS: tuple[type[Fact], ...] = (Budget,)
