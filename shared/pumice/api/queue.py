"""The Queue kind: a share of the cluster that jobs are charged to."""

from enum import StrEnum
from typing import Annotated

from pydantic import Field

from pumice.api.fields import Count, DnsSubdomain, Int32, Name, PositiveCount, ResourceList, Schema, no_effect
from pumice.api.keys import JOB_FORWARDING, ROOT_QUEUE
from pumice.api.meta import Model, Resource


class QueueState(StrEnum):
    OPEN = "Open"
    CLOSING = "Closing"
    CLOSED = "Closed"
    UNKNOWN = "Unknown"


class Guarantee(Model):
    resource: ResourceList = Field(default_factory=dict, description="The amounts. None may exceed deserved.")


class NodeGroups(Model):
    required_during_scheduling_ignored_during_execution: tuple[str, ...] = Field(
        (), description="Node groups for which the rule is a demand."
    )
    preferred_during_scheduling_ignored_during_execution: tuple[str, ...] = Field(
        (), description="Node groups for which the rule is a preference."
    )


class QueueAffinity(Model):
    node_group_affinity: NodeGroups | None = Field(None, description="Node groups to use.")
    node_group_anti_affinity: NodeGroups | None = Field(None, description="Node groups to avoid.")


class ExtendCluster(Model):
    name: str = Field("", description="The name of the cluster.")
    weight: Int32 = Field(0, description="The cluster's share of the forwarded jobs.")
    capacity: ResourceList = Field(default_factory=dict, description="What the cluster offers.")


class QueueSpec(Model):
    weight: Annotated[PositiveCount, Schema(maximum=65535, default=1)] = Field(
        1, description="The queue's share relative to other queues, under proportion or hierarchical drf."
    )
    capability: ResourceList = Field(
        default_factory=dict,
        description="A ceiling on what the queue and its descendants hold. An unlisted resource has none.",
    )
    deserved: ResourceList = Field(
        default_factory=dict,
        description="The queue's entitlement under the capacity plugin. Others borrow what it leaves idle, "
        "and it can reclaim that.",
    )
    guarantee: Guarantee = Field(default_factory=Guarantee, description="Resources held back from other queues.")
    reclaimable: bool = Field(
        True, description="Whether other queues may evict this one's pods when it is over its share."
    )
    priority: Count = Field(0, description="Queues of higher priority are served first, and reclaimed from last.")
    parent: DnsSubdomain = Field("", description="The parent queue. Default: root.")
    affinity: QueueAffinity | None = Field(
        None, description="Node groups for the queue's pods, under the nodegroup plugin."
    )
    dequeue_strategy: Annotated[str, Schema(enum=["fifo", "traverse"], default="traverse")] = Field(
        "traverse", description="Whether a blocked job holds up those behind it (fifo) or not (traverse)."
    )
    extend_clusters: tuple[ExtendCluster, ...] = Field(
        (), description=f"Other clusters. If any is listed, the queue's jobs and pods are marked {JOB_FORWARDING}."
    )
    type: Name = Field("", description=no_effect("A free-form type."))


class Reservation(Model):
    nodes: tuple[str, ...] = Field((), description="Reserved nodes.")
    resource: ResourceList = Field(default_factory=dict, description="Reserved resources.")


class QueueStatus(Model):
    state: Annotated[str, Schema(enum=list(QueueState))] = Field(
        "", description="Only an Open queue takes new jobs; no state yet means Open. A Command opens or closes it."
    )
    allocated: ResourceList = Field(
        default_factory=dict, description="What the queue's placed, unfinished pods request, and their number."
    )
    deserved: ResourceList = Field(
        default_factory=dict, description="The share of the cluster that the scheduler has computed for the queue."
    )
    share: str = Field(
        "",
        description="The largest ratio of allocated to deserved, as a decimal. Above 1 the queue is borrowing. "
        "Without deserved, it is the ratio to the whole cluster.",
    )
    problems: tuple[str, ...] = Field((), description="Settings of the queue that are wrong or have no effect.")
    pending: Count = Field(0, description="PodGroups that wait to be admitted.")
    inqueue: Count = Field(0, description="PodGroups that are admitted and wait for nodes.")
    running: Count = Field(0, description="PodGroups that are Running.")
    unknown: Count = Field(0, description="PodGroups whose phase is Unknown.")
    completed: Count = Field(0, description="PodGroups that are Completed.")
    reservation: Reservation | None = Field(None, description="Never written.")


class Queue(Resource):
    """A share of the cluster. Every Job and PodGroup is charged to one queue."""

    spec: QueueSpec = Field(default_factory=QueueSpec, description="The queue's share and limits.")
    status: QueueStatus = Field(default_factory=QueueStatus, description="The queue's state and use.")

    @property
    def state(self) -> str:
        """A queue is Open until the controller says otherwise, so it can be used the moment it is created."""
        return self.status.state or QueueState.OPEN

    @property
    def parent(self) -> str | None:
        """The name of the parent queue. Only root has none."""
        return None if self.metadata.name == ROOT_QUEUE else self.spec.parent or ROOT_QUEUE
