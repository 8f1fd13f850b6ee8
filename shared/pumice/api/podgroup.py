"""The PodGroup kind: the unit that the scheduler admits and places."""

from enum import StrEnum
from typing import Annotated

from pydantic import Field

from pumice.api.fields import Count, DnsSubdomain, Int32, Name, PositiveCount, ResourceList, Schema, Time
from pumice.api.keys import DEFAULT_QUEUE, GROUP_NAME, TASK_SPEC
from pumice.api.meta import Model, Resource
from pumice.api.selectors import LabelSelector
from pumice.api.topology import NetworkTopology


class PodGroupPhase(StrEnum):
    PENDING = "Pending"
    INQUEUE = "Inqueue"
    RUNNING = "Running"
    UNKNOWN = "Unknown"
    COMPLETED = "Completed"


class SubGroupPolicy(Model):
    name: Name = Field("", description="The name of the policy.")
    label_selector: LabelSelector | None = Field(None, description="The pods that the policy covers.")
    match_label_keys: tuple[str, ...] = Field(
        (), description="Covered pods with equal values for these labels form one subgroup."
    )
    sub_group_size: Annotated[PositiveCount, Schema(default=1)] = Field(1, description="Pods in each subgroup.")
    min_sub_groups: Annotated[Count, Schema(default=0)] = Field(0, description="Subgroups that must fit together.")
    network_topology: NetworkTopology | None = Field(None, description="Network locality inside each subgroup.")


class PodGroupSpec(Model):
    min_member: Count = Field(
        0, description=f"Pods that must fit before any is bound. Pods join with the annotation {GROUP_NAME}."
    )
    min_task_member: dict[str, Int32] = Field(
        default_factory=dict, description=f"The minimum for each role. A pod's role is its {TASK_SPEC}."
    )
    min_resources: ResourceList = Field(
        default_factory=dict, description="What the queue must have room for before it admits the group."
    )
    queue: Annotated[DnsSubdomain, Schema(default=DEFAULT_QUEUE)] = Field(
        DEFAULT_QUEUE, description="The queue to charge. It must be Open and have no child queues."
    )
    priority_class_name: Name = Field("", description="The group's priority. Absent: the cluster's default class.")
    network_topology: NetworkTopology | None = Field(None, description="Network locality of the whole group.")
    sub_group_policy: tuple[SubGroupPolicy, ...] = Field(
        (), description="Splits the group into smaller gangs, each of which starts whole or not at all."
    )


class PodGroupCondition(Model):
    type: str = Field("", description="Unschedulable or Scheduled.")
    status: str = Field("", description="True or False.")
    transition_id: str = Field("", alias="transitionID", description="Identifies the decision behind the condition.")
    last_transition_time: Time | None = Field(None, description="When the condition last changed.")
    reason: str = Field("", description="The kind of cause, such as NotEnoughResources.")
    message: str = Field("", description="The cause, for people.")


class PodGroupStatus(Model):
    phase: Annotated[str, Schema(enum=list(PodGroupPhase))] = Field(
        "", description="Pending until the queue admits the group, Inqueue until minMember pods are placed."
    )
    running: Count = Field(0, description="Members that are Running.")
    succeeded: Count = Field(0, description="Members that have succeeded.")
    failed: Count = Field(0, description="Members that have failed.")
    conditions: tuple[PodGroupCondition, ...] = Field((), description="Whether the group is placed, and if not, why.")


class PodGroup(Resource):
    """Pods that are admitted to a queue and placed on nodes together or not at all."""

    spec: PodGroupSpec = Field(default_factory=PodGroupSpec, description="What the group needs.")
    status: PodGroupStatus = Field(default_factory=PodGroupStatus, description="What the scheduler has decided.")
