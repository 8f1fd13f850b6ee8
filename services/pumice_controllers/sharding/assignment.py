"""Which scheduler gets which nodes, and the writes that get there without ever sharing one. No I/O."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from pumice_controllers.nodes import NodeView
from pumice_controllers.sharding.settings import AllocationRate, NodeLimit, Scheduler, Warmup

Shards = Mapping[str, Sequence[str]]


class Write(NamedTuple):
    shard: str
    nodes: Sequence[str] | None
    """None deletes the shard."""


def assign(schedulers: Iterable[Scheduler], nodes: Iterable[NodeView], requested: Mapping[str, int]) -> Shards:
    """In list order, each scheduler takes the best of the nodes that are left. `requested` is CPU nanos by node."""
    left = {node.name: (node, _cpu_use(node, requested.get(node.name, 0))) for node in nodes}
    shards = {}
    for scheduler in schedulers:
        scored = ((_score(scheduler, node, use), name) for name, (node, use) in left.items())
        ranked = sorted((-score, name) for score, name in scored if score is not None)
        limits = [policy.max_nodes for policy, _ in scheduler.policies if isinstance(policy, NodeLimit)]
        shards[scheduler.name] = [name for _, name in ranked[: min(filter(None, limits), default=None)]]
        for name in shards[scheduler.name]:
            del left[name]
    return shards


def _cpu_use(node: NodeView, requested: int) -> float:
    """To two decimals, with a half rounded up."""
    return (200 * requested + node.cpu) // (2 * node.cpu) / 100 if node.cpu > 0 else 0.0


def _score(scheduler: Scheduler, node: NodeView, use: float) -> float | None:
    """None if a policy refuses the node."""
    total = 0.0
    for policy, weight in scheduler.policies:
        if isinstance(policy, AllocationRate):
            if not policy.lowest <= use <= policy.highest:
                return None
            span = policy.highest - policy.lowest
            total += weight * ((use - policy.lowest) / span if span else 1)
        elif isinstance(policy, Warmup) and node.labels.get(policy.warmup_label) == policy.warmup_label_value:
            total += weight
    return total


def settle(wanted: Shards, stored: Shards, nodes: Collection[str]) -> Shards:
    """A shard that would change little stays as it is, unless it holds a node that is gone or is another's."""
    kept = {name for name in wanted if name in stored and _is_close(stored[name], wanted[name], nodes)}
    while True:
        shards = {name: stored[name] if name in kept else wanted[name] for name in wanted}
        holders: dict[str, set[str]] = {}
        for name, members in shards.items():
            for node in members:
                holders.setdefault(node, set()).add(name)
        clashing = {name for names in holders.values() if len(names) > 1 for name in names} & kept
        if not clashing:
            return shards
        kept -= clashing


def _is_close(stored: Sequence[str], wanted: Sequence[str], nodes: Collection[str]) -> bool:
    same_size = len(stored) == len(wanted) and all(node in nodes for node in stored)
    return same_size and len(set(wanted) - set(stored)) < max(1, len(wanted) // 10)


def writes(shards: Shards, stored: Shards) -> list[Write]:
    """A node leaves its old shard before it joins its new one."""
    owners = {node: name for name, members in shards.items() for node in members}
    steps = [Write(name, None) for name in stored if name not in shards]
    now = {name: list(members) for name, members in stored.items() if name in shards}
    for name, members in now.items():
        if len(own := [node for node in members if owners.get(node, name) == name]) < len(members):
            steps.append(Write(name, own))
            now[name] = own
    # Creations come first: if one exists already, the cache lags, and the failure stops the other writes.
    for name in sorted(shards, key=now.__contains__):
        if name not in now or sorted(now[name]) != sorted(shards[name]):
            steps.append(Write(name, shards[name]))
    return steps
