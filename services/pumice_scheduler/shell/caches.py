"""What the scheduler watches, and how little it keeps of each object."""

import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from pumice.api.keys import FAIR_SHARE_USAGE, QUEUE_ALLOCATION_GATE, SCHEDULER_PROFILE_PREFIX
from pumice.api.kinds import NODE, POD, POD_GROUP, PRIORITY_CLASS, QUEUE
from pumice.api.objects import JsonObject
from pumice.api.podgroup import PodGroup, PodGroupStatus
from pumice.api.queue import Queue
from pumice.api.resources import Amounts, parse_resources
from pumice.kube.informer import Informer
from pumice.runtime.manager import Manager
from pumice_scheduler.engine.facts.catalog import Fact
from pumice_scheduler.engine.facts.kinds import FACTS
from pumice_scheduler.engine.group_info import GroupInfo
from pumice_scheduler.engine.inputs import NodeInfo, PodInfo, Priorities
from pumice_scheduler.engine.queue_info import QueueInfo
from pumice_scheduler.engine.storage.inputs import StorageSettings
from pumice_scheduler.shell.portions import Portion
from pumice_scheduler.shell.storage_caches import StorageCaches

View = TypeVar("View")


class Unscheduled(NamedTuple):
    """A pod's PodScheduled=False condition."""

    reason: str
    message: str


# Each view pairs what the engine reads with the status that the writers compare with.
class PodView(NamedTuple):
    info: PodInfo
    condition: Unscheduled | None
    has_queue_gate: bool = False


class GroupView(NamedTuple):
    info: GroupInfo
    status: PodGroupStatus


class ShownStanding(NamedTuple):
    """The fields of a Queue's status that Volcano's CRD lacks."""

    deserved: Amounts
    share: str = ""
    problems: tuple[str, ...] = ()


class QueueView(NamedTuple):
    info: QueueInfo
    allocated: Amounts
    usage: str | None = None
    """The fairshare plugin's record, which only root carries."""
    standing: ShownStanding = ShownStanding({})
    profiles: tuple[tuple[str, str], ...] = ()
    """The annotations in which schedulers say how they are set up, which only root carries."""


class NodeView(NamedTuple):
    info: NodeInfo
    addresses: tuple[str, ...] = ()
    """A source of node usage may know it by one of these."""


class PriorityClassView(NamedTuple):
    value: int
    is_default: bool


@dataclass(frozen=True)
class Scope:
    """Which part of the cluster is ours."""

    scheduler_names: Collection[str]
    default_queue: str
    node_labels: Collection[tuple[str, str]]
    """A node needs any one of these; empty for all nodes."""

    def pod(self, raw: JsonObject) -> PodView | None:
        """Every pod on a node uses its resources, whoever put it there."""
        if raw["spec"].get("nodeName"):
            return PodView(PodInfo.of(raw), None)
        if raw["spec"].get("schedulerName") in self.scheduler_names:
            return PodView(PodInfo.of(raw), _unscheduled(raw.get("status") or {}), _has_queue_gate(raw))
        return None

    def group(self, raw: JsonObject) -> GroupView:
        group = PodGroup.model_validate(raw)
        return GroupView(GroupInfo.of(group, self.default_queue), group.status)

    def node(self, raw: JsonObject) -> NodeView | None:
        labels: Mapping[str, str] = raw["metadata"].get("labels") or {}
        if self.node_labels and not any(labels.get(key) == value for key, value in self.node_labels):
            return None
        addresses = (raw.get("status") or {}).get("addresses") or ()
        return NodeView(NodeInfo.of(raw), tuple(each["address"] for each in addresses))


@dataclass(frozen=True)
class Caches:
    pods: Informer[PodView]
    nodes: Informer[NodeView]
    groups: Informer[GroupView]
    queues: Informer[QueueView]
    priority_classes: Informer[PriorityClassView] | None
    """None when priorities are switched off."""
    storage: StorageCaches
    facts: Mapping[type[Fact], Informer[Fact]]

    @classmethod
    def watch(
        cls, manager: Manager, scope: Scope, storage: StorageSettings, portion: Portion | None, *, priorities: bool
    ) -> "Caches":
        return cls(
            manager.informer(POD, _only(portion.has_pod, scope.pod) if portion else scope.pod),
            manager.informer(NODE, _only(portion.has_node, scope.node) if portion else scope.node),
            manager.informer(POD_GROUP, _only(portion.has_group, scope.group) if portion else scope.group),
            manager.informer(QUEUE, _queue),
            manager.informer(PRIORITY_CLASS, _priority_class) if priorities else None,
            StorageCaches.watch(manager, storage),
            {fact: manager.informer(fact.kind, fact.of) for fact in FACTS},
        )

    def priorities(self) -> Priorities:
        if self.priority_classes is None:
            return Priorities({})
        return Priorities(
            {key.name: view.value for key, view in self.priority_classes.items()},
            min((view.value for view in self.priority_classes.values() if view.is_default), default=0),
            self.priority_classes.available,
        )


def _only(
    is_ours: Callable[[JsonObject], bool], project: Callable[[JsonObject], View | None]
) -> Callable[[JsonObject], View | None]:
    return lambda raw: project(raw) if is_ours(raw) else None


def _unscheduled(status: JsonObject) -> Unscheduled | None:
    for condition in status.get("conditions", ()):
        if condition["type"] == "PodScheduled" and condition["status"] == "False":
            return Unscheduled(sys.intern(condition.get("reason", "")), sys.intern(condition.get("message", "")))
    return None


def _has_queue_gate(pod: JsonObject) -> bool:
    """Without the annotation, a gate of that name is someone else's."""
    if {"name": QUEUE_ALLOCATION_GATE} not in pod["spec"].get("schedulingGates", ()):
        return False
    annotations: Mapping[str, str] = pod["metadata"].get("annotations") or {}
    return annotations.get(QUEUE_ALLOCATION_GATE) == "true"


def _queue(raw: JsonObject) -> QueueView:
    queue = Queue.model_validate(raw)
    annotations = queue.metadata.annotations
    usage = annotations.get(FAIR_SHARE_USAGE)
    profiles = tuple(each for each in annotations.items() if each[0].startswith(SCHEDULER_PROFILE_PREFIX))
    standing = ShownStanding(parse_resources(queue.status.deserved), queue.status.share, queue.status.problems)
    return QueueView(QueueInfo.of(queue), parse_resources(queue.status.allocated), usage, standing, profiles)


def _priority_class(raw: JsonObject) -> PriorityClassView:
    return PriorityClassView(raw.get("value", 0), raw.get("globalDefault", False))
