"""How a job's annotations relate its roles."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import permutations

AFFINITY = "volcano.sh/task-topology-affinity"
ANTI_AFFINITY = "volcano.sh/task-topology-anti-affinity"
TASK_ORDER = "volcano.sh/task-topology-task-order"
MOST_MENTIONS = 256
"""Of roles, in one annotation."""

Pairs = frozenset[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class Relations:
    affine: Pairs
    """Each pair is there both ways round."""
    averse: Pairs
    ranks: Mapping[str, tuple[int, int]]
    """Of the roles that have a relation. Lower goes first."""
    named: frozenset[str]

    def pull(self, role: str, other: str) -> int:
        return ((role, other) in self.affine) - ((role, other) in self.averse)


def relations_of(hints: Mapping[str, str]) -> Relations | str | None:
    """None if it has no such annotation. A text says what is wrong with one."""
    texts = hints.get(AFFINITY, ""), hints.get(ANTI_AFFINITY, ""), hints.get(TASK_ORDER, "")
    return _parsed(*texts) if any(texts) else None


@lru_cache(maxsize=64)
def _parsed(affinity: str, anti_affinity: str, task_order: str) -> Relations | str:
    try:
        near, far = _groups(AFFINITY, affinity), _groups(ANTI_AFFINITY, anti_affinity)
        (order,) = _groups(TASK_ORDER, task_order.replace(";", ","))
    except ValueError as error:
        return str(error)
    affine, averse = _pairs(near), _pairs(far)
    strongest_last = (
        (role for role, other in averse if role != other),
        (role for role, other in affine if role == other),
        (role for role, other in affine if role != other),
        (role for role, other in averse if role == other),
    )
    strengths = {role: strength for strength, roles in enumerate(strongest_last) for role in roles}
    places = {role: place for place, role in enumerate(order)}
    ranks = {role: (places.get(role, len(order)), -strength) for role, strength in strengths.items()}
    return Relations(affine, averse, ranks, frozenset((*ranks, *order)))


def _groups(annotation: str, text: str) -> list[list[str]]:
    if text.count(",") + text.count(";") >= MOST_MENTIONS:
        raise ValueError(f"{annotation} names more than {MOST_MENTIONS} roles")
    groups = [[role for role in map(str.strip, group.split(",")) if role] for group in text.split(";")]
    for group in groups:
        if len(set(group)) < len(group):
            raise ValueError(f"{annotation} repeats the role {max(group, key=group.count)[:64]!r}")
    return groups


def _pairs(groups: list[list[str]]) -> Pairs:
    alone = ((group[0], group[0]) for group in groups if len(group) == 1)
    return frozenset((*alone, *(pair for group in groups for pair in permutations(group, 2))))
