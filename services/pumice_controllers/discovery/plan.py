"""What a source has found, and the writes that make the stored HyperNodes agree with it. No I/O."""

import hashlib
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import NamedTuple

from pumice.api.hypernode import HyperNodeSpec
from pumice.api.objects import JsonObject
from pumice_controllers.hypernode.views import SOURCE, HyperNodeView


@dataclass(frozen=True)
class Domain:
    """A HyperNode as it should be. Tier 1 holds nodes, and a higher tier HyperNodes."""

    name: str
    tier: int
    members: frozenset[str]
    tier_name: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def spec(self) -> JsonObject:
        kind = "Node" if self.tier == 1 else "HyperNode"
        members = [{"type": kind, "selector": {"exactMatch": {"name": name}}} for name in sorted(self.members)]
        return {"tier": self.tier, "members": members} | ({"tierName": self.tier_name} if self.tier_name else {})

    def is_stored_as(self, spec: HyperNodeSpec) -> bool:
        kind = "Node" if self.tier == 1 else "HyperNode"
        names = [each.selector.exact_match.name for each in spec.members if each.selector.exact_match]
        uniform = len(names) == len(spec.members) and all(each.type == kind for each in spec.members)
        return uniform and (spec.tier, spec.tier_name, names) == (self.tier, self.tier_name, sorted(self.members))


class Finding(NamedTuple):
    domains: Sequence[Domain] | None
    """None if the source has learned nothing, so that its HyperNodes must stay as they are."""
    faults: Sequence[str] = ()
    spared: Container[str] = ()
    """The source's HyperNodes that stay although they are not among the domains."""


class Plan(NamedTuple):
    writes: list[Domain]
    """Lower tiers first, so that no HyperNode names a member that is yet to come."""
    deletions: list[str]
    taken: list[str]
    """Names that the source wants, but that belong to someone else."""


def make_plan(source: str, finding: Finding, stored: Mapping[str, HyperNodeView]) -> Plan:
    plan = Plan([], [], [])
    if finding.domains is None:
        return plan
    for domain in sorted(finding.domains, key=lambda domain: (domain.tier, domain.name)):
        found = stored.get(domain.name)
        if found is None:
            plan.writes.append(domain)
        elif found.source != source:
            plan.taken.append(domain.name)
        elif not found.deleting and not (
            domain.is_stored_as(found.spec) and domain.labels.items() <= found.labels.items()
        ):
            plan.writes.append(domain)
    wanted = {domain.name for domain in finding.domains}
    own = [each for each in stored.values() if each.source == source and not each.deleting]
    for each in sorted(own, key=lambda each: (-each.spec.tier, each.name)):
        if each.name not in wanted and each.name not in finding.spared:
            plan.deletions.append(each.name)
    return plan


def labels_of(source: str, domain: Domain) -> dict[str, str]:
    return {**domain.labels, SOURCE: source}


def free_name(prefix: str, identity: Iterable[str], taken: Container[str]) -> str:
    """Ends in five characters that follow from the identity, so that a repeated creation makes no twin."""
    text = "\n".join(identity)
    names = (prefix + hashlib.sha256(f"{attempt}\n{text}".encode()).hexdigest()[:5] for attempt in count())
    return next(name for name in names if name not in taken)
