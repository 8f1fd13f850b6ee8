"""How a node's CPU is divided among nested cgroups, as an ideal fair scheduler would do it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf

from pumice_sandbox.cgroups.tree import Cgroup


@dataclass(frozen=True)
class Claim:
    """Amounts are cores."""

    cgroup: Cgroup
    own: float = 0.0
    children: Sequence["Claim"] = ()
    quota: float = inf
    weight: float = 1.0

    @cached_property
    def wanted(self) -> float:
        """What it would use without its own quota."""
        return self.own + sum(child.allowed for child in self.children)

    @property
    def allowed(self) -> float:
        return min(self.wanted, self.quota)


def share_cpu(claim: Claim, cores: float) -> dict[Cgroup, float]:
    """The cores that each cgroup gets. Siblings share by weight, and what one does not want goes to the others."""
    left = min(cores, claim.allowed)
    shares = {claim.cgroup: left}
    weights = sum(child.weight for child in claim.children)
    for child in sorted(claim.children, key=lambda each: each.allowed / each.weight):
        shares |= share_cpu(child, left * child.weight / max(weights, child.weight))
        left -= shares[child.cgroup]
        weights -= child.weight
    return shares
