"""The rules for creating, changing and deleting a Queue."""

from collections.abc import Iterable
from dataclasses import dataclass

from pumice.api.keys import DEFAULT_QUEUE, ROOT_QUEUE
from pumice.api.meta import Resource
from pumice.api.objects import JsonObject
from pumice.api.quantity import NANOS_PER_UNIT
from pumice.api.queue import Queue
from pumice.api.resources import Amounts, format_amount, is_extended_resource
from pumice_admission.rules.dispatch import mark_faults
from pumice_admission.rules.hierarchy import hierarchy_faults, overlap_faults, path_of, rooted
from pumice_admission.rules.queue_access import limit_faults
from pumice_admission.rules.queue_tree import QueueTree, allocated_pods, amounts, parent_faults, share_faults
from pumice_admission.rules.run_time import run_time_faults
from pumice_admission.rules.template import quantity_faults
from pumice_admission.rules.verdict import Finding, Findings, Verdict, newly_found, read

_CAPABILITY, _DESERVED, _GUARANTEE = "spec.capability", "spec.deserved", "spec.guarantee.resource"


@dataclass(frozen=True)
class QueuePolicy:
    max_depth: int = 5
    protect_root: bool = True
    keep_while_allocated: bool = False


def default_queue(raw: JsonObject) -> JsonObject:
    """A value of the wrong type is left for the schema to refuse."""
    spec = raw.get("spec", {})
    if isinstance(spec, dict):
        weight = spec.get("weight", 0)
        raw = raw | {"spec": {"reclaimable": True} | spec | {"weight": 1 if weight == 0 else weight}}
    annotations = read(Resource, raw).metadata.annotations
    if changed := rooted(annotations):
        raw = raw | {"metadata": raw["metadata"] | {"annotations": annotations | changed}}
    return raw


def concerns_other_queues(queue: Queue, old: Queue | None) -> bool:
    """Whether the verdict depends on other queues. For a queue that stands alone under root, it does not."""
    if old is None:
        return queue.parent != ROOT_QUEUE or bool(path_of(queue))
    return (queue.parent, path_of(queue), _shares(queue)) != (old.parent, path_of(old), _shares(old))


def validate_queue(queue: Queue, old: Queue | None, stored: Iterable[Queue], policy: QueuePolicy) -> Verdict:
    """`old` is None for a new queue."""
    faults = newly_found(_own_faults(queue), _own_faults(old) if old else ())
    tree = QueueTree([*stored, queue])
    moved = old is None or old.parent != queue.parent
    resized = [path for path, share in _shares(queue).items() if old and share != _shares(old)[path]]
    if old is None or path_of(old) != path_of(queue):
        faults += overlap_faults(queue, tree.queues.values())
    if queue.metadata.name == ROOT_QUEUE:
        if policy.protect_root:
            faults += [Finding(path, "the root queue's resource attributes cannot be modified") for path in resized]
        return Verdict(faults)
    if moved:
        faults += parent_faults(queue, tree, policy.max_depth)
    if moved or resized:
        faults += share_faults(queue, tree)
    return Verdict(faults)


def validate_queue_deletion(queue: Queue, stored: Iterable[Queue], policy: QueuePolicy) -> Verdict:
    name, faults = queue.metadata.name, []
    if name in (DEFAULT_QUEUE, ROOT_QUEUE):
        return Verdict([Finding("metadata.name", f"`{name}` queue can not be deleted")])
    if policy.keep_while_allocated and (pods := allocated_pods(queue)):
        faults.append(
            Finding("status.allocated[pods]", f"queue {name} cannot be deleted because it has allocated Pods: {pods}")
        )
    if children := sorted(child.metadata.name for child in QueueTree(stored).children(name)):
        faults.append(
            Finding(
                "metadata.name",
                f"queue {name} can not be deleted because it has {len(children)} child queues: {', '.join(children)}",
            )
        )
    return Verdict(faults)


def _shares(queue: Queue) -> dict[str, Amounts]:
    return {path: amounts(resources) for path, resources in _resource_lists(queue).items()}


def _resource_lists(queue: Queue) -> dict[str, JsonObject]:
    spec = queue.spec
    return {_CAPABILITY: spec.capability, _DESERVED: spec.deserved, _GUARANTEE: spec.guarantee.resource}


def _own_faults(queue: Queue) -> Findings:
    if queue.metadata.name == ROOT_QUEUE and queue.spec.parent:
        yield Finding("spec.parent", f"the root queue cannot have a parent, such as {queue.spec.parent}")
    for path, resources in _resource_lists(queue).items():
        yield from quantity_faults(resources, path)
        for name, amount in amounts(resources).items():
            if amount % NANOS_PER_UNIT and (name == "pods" or is_extended_resource(name)):
                yield Finding(f"{path}[{name}]", f'Invalid value: "{resources[name]}": must be an integer')
    yield from _order_faults(_shares(queue))
    yield from hierarchy_faults(queue)
    yield from run_time_faults(queue.metadata)
    yield from mark_faults(queue.metadata)
    yield from limit_faults(queue.metadata)


def _order_faults(shares: dict[str, Amounts]) -> Findings:
    """For each resource, guarantee <= deserved <= capability."""
    deserved = shares[_DESERVED]
    for name, guaranteed in shares[_GUARANTEE].items():
        if name not in deserved or deserved[name] < guaranteed:
            shown = format_amount(name, deserved[name]) if name in deserved else "is absent, but"
            yield Finding(f"{_DESERVED}[{name}]", f"{shown} must be >= guarantee ({format_amount(name, guaranteed)})")
    for name, ceiling in shares[_CAPABILITY].items():
        if name in deserved and deserved[name] > ceiling:
            shown = format_amount(name, deserved[name])
            yield Finding(f"{_DESERVED}[{name}]", f"{shown} must be <= capability ({format_amount(name, ceiling)})")
