"""Works out every HyperNode's node count and faults. No I/O."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pumice.api.hypernode import HyperNodeSpec
from pumice.api.objects import JsonObject, format_time
from pumice_controllers.hypernode.graph import leaves_first, parents_of
from pumice_controllers.hypernode.members import NodeFinder
from pumice_controllers.hypernode.views import HyperNodeView
from pumice_controllers.wording import some

VALID = "Valid"
_MOST_FLAWS_SHOWN = 5


class Flaw(NamedTuple):
    reason: str
    message: str


class Tally(NamedTuple):
    node_count: int
    flaws: list[Flaw]
    """The gravest first."""


def take_census(specs: Mapping[str, HyperNodeSpec], finder: NodeFinder) -> dict[str, Tally]:
    """A count is of distinct nodes that exist, at any depth. The members of a cycle all hold the same ones."""
    positions = {name: position for position, name in enumerate(finder.nodes)}
    children = {name: set(filter(specs.__contains__, named_children(spec))) for name, spec in specs.items()}
    parents = parents_of(children)
    held: dict[str, int] = {}  # a bit for each node
    tallies = {}
    for group in leaves_first(children):
        own = {name: own_nodes(specs[name], finder) for name in group}
        bits = 0
        for name in group:
            for node in own[name][0]:
                bits |= 1 << positions[node]
            for child in children[name]:
                bits |= held.get(child, 0)
        cycle = [_cycle(group)] if len(group) > 1 or group[0] in children[group[0]] else []
        for name in group:
            held[name] = bits
            tallies[name] = Tally(bits.bit_count(), [*cycle, *_misplaced(name, specs, parents), *own[name][1]])
    return tallies


def named_children(spec: HyperNodeSpec) -> set[str]:
    return {exact.name for each in spec.members if each.type == "HyperNode" and (exact := each.selector.exact_match)}


def own_nodes(spec: HyperNodeSpec, finder: NodeFinder) -> tuple[set[str], list[Flaw]]:
    """The nodes that are direct members, and what is wrong with the selectors."""
    nodes: set[str] = set()
    flaws = [] if spec.members else [Flaw("InvalidSelector", "it has no members")]
    for position, member in enumerate(spec.members):
        try:
            if futility := member.futility():
                raise ValueError(futility)
            if member.type != "HyperNode":
                nodes.update(finder.select(member.selector))
        except ValueError as error:
            flaws.append(Flaw("InvalidSelector", f"spec.members[{position}]: {error}"))
    return nodes, flaws


def _cycle(group: list[str]) -> Flaw:
    among = f"{some(group)} contain each other" if len(group) > 1 else f"{group[0]} contains itself"
    return Flaw("Cycle", f"there is a cycle: {among}")


def _misplaced(name: str, specs: Mapping[str, HyperNodeSpec], parents: Mapping[str, list[str]]) -> Iterator[Flaw]:
    tier, children = specs[name].tier, named_children(specs[name]) - {name}
    if len(others := set(parents[name]) - {name}) > 1:
        yield Flaw("TwoParents", f"it is a member of {len(others)} HyperNodes: {some(others)}")
    if too_high := [child for child in children if child in specs and specs[child].tier >= tier]:
        yield Flaw("TierOrder", f"its tier, {tier}, is not above that of its members {some(too_high)}")
    if missing := [child for child in children if child not in specs]:
        yield Flaw("MissingMember", f"these member HyperNodes do not exist: {some(missing)}")


def summary(flaws: list[Flaw]) -> Flaw | None:
    return Flaw(flaws[0].reason, "; ".join(flaw.message for flaw in flaws[:_MOST_FLAWS_SHOWN])) if flaws else None


def status_patch(stored: HyperNodeView, tally: Tally, now: float) -> JsonObject:
    """Empty if nothing differs. A sound HyperNode has no condition of ours, and those of others are kept."""
    patch: JsonObject = {} if stored.node_count == tally.node_count else {"nodeCount": tally.node_count}
    ours = next((condition for condition in stored.conditions if condition.get("type") == VALID), None)
    flaw = summary(tally.flaws)
    if flaw != (Flaw(ours.get("reason", ""), ours.get("message", "")) if ours else None):
        conditions = [condition for condition in stored.conditions if condition.get("type") != VALID]
        if flaw:
            since = (ours or {}).get("lastTransitionTime") or format_time(now)
            conditions.append({"type": VALID, "status": "False", "lastTransitionTime": since, **flaw._asdict()})
        patch["conditions"] = conditions or None
    return patch
