"""What is wrong with a queue's settings, whichever plugin shares the cluster."""

from collections.abc import Collection, Iterator, Sequence

from pumice.api.keys import MAX_RUNNING_JOBS
from pumice_scheduler.engine.queues import Queue
from pumice_scheduler.engine.resources import PODS, Resources, Tally, add, excess, quantity


def problems(queue: Queue, children: Sequence[Queue], plugins: Collection[str], *, is_limited: bool) -> Iterator[str]:
    """`is_limited` says whether any plugin holds queues to their limits."""
    spec = queue.spec
    if queue.tree_fault:
        yield queue.tree_fault
    yield from spec.entry.faults
    if spec.unread_keys:
        keys = ", ".join(spec.unread_keys[:10])
        yield f"{keys}: no effect, since only device classes and resources that nodes offer are counted"
    if spec.idle_device_keys:
        yield f"{', '.join(spec.idle_device_keys[:10])}: no effect, since only a capability limits a device class"
    if spec.device_limits and "capacity" not in plugins:
        yield "a capability of device classes has no effect: only the capacity plugin reads it"
    if PODS in spec.capability:
        yield f"a capability of pods has no effect: limit other resources, or the jobs with {MAX_RUNNING_JOBS}"
    # The webhook demands a deserved that covers the guarantee, under any plugin.
    if "capacity" not in plugins and excess(spec.deserved, spec.guarantee):
        yield "deserved has no effect: only the capacity plugin reads it, and that is not configured"
    if not is_limited and (spec.capability or spec.guarantee):
        yield "capability and guarantee have no effect without proportion, capacity or hierarchical drf"
    yield from _above("deserved", spec.deserved, "its capability", spec.capability)
    yield from _above("guarantee", spec.guarantee, "its capability", spec.capability)
    for ancestor in queue.lineage[1:]:
        yield from _above("capability", spec.capability, f"that of queue {ancestor.name}", ancestor.spec.capability)
    if children and spec.parent:
        deserved: Tally = {}
        guarantee: Tally = {}
        for child in children:
            add(deserved, child.spec.deserved)
            add(guarantee, child.spec.guarantee)
        yield from _above(
            "the sum of its children's deserved", deserved, "its own", {**spec.capability, **spec.deserved}
        )
        yield from _above("the sum of its children's guarantee", guarantee, "its own", spec.guarantee)


def _above(subject: str, amounts: Resources, bound: str, limits: Resources) -> Iterator[str]:
    passed = [name for name, amount in amounts.items() if amount > limits.get(name, amount)]
    if passed:
        figures = (f"{quantity(name, amounts[name])} against {quantity(name, limits[name])} {name}" for name in passed)
        yield f"{subject} exceeds {bound}: {', '.join(figures)}"
