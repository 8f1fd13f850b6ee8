"""The Job kind (vcjob): tasks of identical pods that start as a gang."""

from enum import StrEnum
from typing import Annotated

from pydantic import Field

from pumice.api.fields import (
    Count,
    DnsLabel,
    DnsSubdomain,
    Int32,
    Name,
    Outline,
    PositiveCount,
    Required,
    Schema,
    Time,
)
from pumice.api.keys import DEFAULT_QUEUE
from pumice.api.meta import Model, Resource
from pumice.api.objects import JsonObject
from pumice.api.topology import NetworkTopology

DEFAULT_MAX_RETRY = 3


class JobPhase(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    RESTARTING = "Restarting"
    COMPLETING = "Completing"
    COMPLETED = "Completed"
    ABORTING = "Aborting"
    ABORTED = "Aborted"
    TERMINATING = "Terminating"
    TERMINATED = "Terminated"
    FAILED = "Failed"


class JobEvent(StrEnum):
    ANY = "*"
    POD_PENDING = "PodPending"
    POD_RUNNING = "PodRunning"
    POD_FAILED = "PodFailed"
    POD_EVICTED = "PodEvicted"
    UNKNOWN = "Unknown"
    TASK_COMPLETED = "TaskCompleted"
    TASK_FAILED = "TaskFailed"
    OUT_OF_SYNC = "OutOfSync"
    COMMAND_ISSUED = "CommandIssued"
    JOB_UPDATED = "JobUpdated"


class JobAction(StrEnum):
    ABORT_JOB = "AbortJob"
    RESTART_JOB = "RestartJob"
    RESTART_TASK = "RestartTask"
    RESTART_POD = "RestartPod"
    RESTART_PARTITION = "RestartPartition"
    TERMINATE_JOB = "TerminateJob"
    COMPLETE_JOB = "CompleteJob"
    RESUME_JOB = "ResumeJob"


class TemplateMeta(Model):
    labels: dict[str, str] = Field(default_factory=dict, description="Labels of what is made from the template.")
    annotations: dict[str, str] = Field(
        default_factory=dict, description="Annotations of what is made from the template."
    )


KEEP_UNKNOWN_FIELDS = Schema({"x-kubernetes-preserve-unknown-fields": True})


class PodTemplateOutline(Model):
    """As much of a pod template as the CRD spells out. The rest is kept as it is written."""

    metadata: Annotated[TemplateMeta, KEEP_UNKNOWN_FIELDS] = Field(
        default_factory=TemplateMeta, description="Of the metadata, only labels and annotations reach the pods."
    )
    spec: JsonObject = Field(default_factory=dict, description="The pods' spec: see `kubectl explain pod.spec`.")


EventName = Annotated[str, Schema(enum=list(JobEvent))]


class LifecyclePolicy(Model):
    event: EventName = Field("", description="The event that sets off the action; `*` is any event.")
    events: tuple[EventName, ...] = Field((), description="More events that set off the action.")
    exit_code: Int32 | None = Field(None, description="A container's non-zero exit code, in place of events.")
    action: str = Field("", description=f"What to do: {', '.join(JobAction)}.")
    timeout: str | None = Field(None, description="How long to wait before acting, such as 90s. Absent: act at once.")

    @property
    def all_events(self) -> tuple[str, ...]:
        return (self.event, *self.events) if self.event else self.events


class Volume(Model):
    mount_path: Annotated[str, Required, Schema(minLength=1, pattern="^[^:]*$")] = Field(
        "", description="Where the volume appears in every container. May not contain a colon."
    )
    volume_claim_name: Name = Field(
        "", description="An existing PersistentVolumeClaim. With volumeClaim, the controller fills this in."
    )
    volume_claim: JsonObject | None = Field(
        None, description="The spec of a claim to create: see `kubectl explain persistentvolumeclaim.spec`."
    )


class DependsOn(Model):
    name: tuple[str, ...] = Field((), description="The tasks to wait for.")
    iteration: str = Field("", description="Wait for `all` of them (the default) or for `any` one.")


class PartitionPolicy(Model):
    total_partitions: Annotated[PositiveCount, Required] = Field(0, description="How many partitions there are.")
    partition_size: Annotated[PositiveCount, Required] = Field(
        0, description="Pods in each partition. Times totalPartitions, it must equal replicas."
    )
    min_partitions: Annotated[Count, Schema(default=0)] = Field(0, description="Partitions that must fit together.")
    network_topology: NetworkTopology | None = Field(None, description="Network locality inside each partition.")


class TaskSpec(Model):
    name: DnsLabel = Field("", description="The role's name, which is part of pod names. Default: default<position>.")
    replicas: Count = Field(0, description="How many pods the task has. May be changed while the job runs.")
    min_available: Count | None = Field(
        None, description="The task's share of the gang. Default: all replicas, or the pods of minPartitions."
    )
    template: Annotated[JsonObject, Outline(PodTemplateOutline)] = Field(
        default_factory=dict, description="The template of the task's pods."
    )
    policies: tuple[LifecyclePolicy, ...] = Field((), description="Rules that are consulted before the job's.")
    max_retry: Count = Field(
        DEFAULT_MAX_RETRY,
        description="Container restarts, summed over the task, that raise TaskFailed. Absent or 0 means 3.",
    )
    topology_policy: Annotated[str, Schema(enum=["none", "best-effort", "restricted", "single-numa-node"])] = Field(
        "", description="The NUMA policy to ask of the node."
    )
    depends_on: DependsOn | None = Field(None, description="Tasks that must be ready before these pods are created.")
    partition_policy: PartitionPolicy | None = Field(
        None, description="Splits the task into equal partitions, each of which starts whole or not at all."
    )


class JobSpec(Model):
    scheduler_name: Annotated[str, Schema(maxLength=63)] = Field(
        "", description="The scheduler of pods whose template names none. Default: volcano."
    )
    min_available: Count = Field(
        0,
        description="The gang: pods that must fit before any starts, and that must succeed for the job to complete. "
        "Absent or 0 means the sum of the tasks' minAvailable.",
    )
    min_success: PositiveCount | None = Field(
        None, description="The job completes as soon as this many pods have succeeded."
    )
    queue: Annotated[DnsSubdomain, Schema(default=DEFAULT_QUEUE)] = Field(
        DEFAULT_QUEUE, description="The queue to charge. It must be Open and have no child queues."
    )
    priority_class_name: DnsSubdomain = Field(
        "", description="The priority of the job, and of pods whose template names none."
    )
    max_retry: Annotated[Count, Schema(default=DEFAULT_MAX_RETRY)] = Field(
        DEFAULT_MAX_RETRY, description="How many attempts the job gets, so 1 means no retry. 0 means 3."
    )
    ttl_seconds_after_finished: Count | None = Field(
        None, description="Delete the job this many seconds after it is Completed, Failed or Terminated."
    )
    running_estimate: str | None = Field(
        None,
        description="The expected run time, such as 1h30m. It lets the job use nodes that are being drained for "
        "another, if it would end in time. A job that runs longer is not stopped.",
    )
    plugins: dict[str, tuple[str, ...]] = Field(
        default_factory=dict,
        description="Job plugins and their arguments: env, svc, ssh, pytorch, mpi, tensorflow, ray, hcclrank.",
    )
    policies: tuple[LifecyclePolicy, ...] = Field((), description="What to do when something happens to the job.")
    volumes: tuple[Volume, ...] = Field((), description="Claims to mount in every pod.")
    network_topology: NetworkTopology | None = Field(None, description="Network locality of the whole job.")
    # Not Required: the webhook's message for a job without tasks is the one that clients expect.
    tasks: Annotated[tuple[TaskSpec, ...], Schema(minItems=1)] = Field(
        (), description="The roles of the job. Each is a set of identical pods."
    )


class JobState(Model):
    phase: Annotated[str, Schema(enum=list(JobPhase))] = Field("", description="Where the job is in its life.")
    reason: str = Field("", description="Why, in one CamelCase word.")
    message: str = Field("", description="Why, for people.")
    last_transition_time: Time | None = Field(None, description="When the phase last changed. The TTL starts here.")


class JobCondition(Model):
    status: Annotated[str, Required] = Field("", description="A phase that the job has been in.")
    last_transition_time: Time | None = Field(None, description="When the job last entered it.")


class TaskState(Model):
    phase: dict[str, Count] = Field(default_factory=dict, description="Pods by phase. Only phases that have pods.")


class JobStatus(Model):
    state: JobState = Field(default_factory=JobState, description="The current phase and its cause.")
    min_available: Count = Field(0, description="A copy of spec.minAvailable.")
    pending: Count = Field(0, description="Pods that are Pending.")
    running: Count = Field(0, description="Pods that are Running.")
    succeeded: Count = Field(0, description="Pods that have succeeded.")
    failed: Count = Field(0, description="Pods that have failed.")
    terminating: Count = Field(0, description="Pods that are being deleted. They are in no other count.")
    unknown: Count = Field(0, description="Pods whose phase is Unknown.")
    task_status_count: dict[str, TaskState] = Field(default_factory=dict, description="Pod counts by task.")
    version: Count = Field(0, description="The generation of the job's pods. It grows when all are torn down.")
    retry_count: Count = Field(0, description="How often the job was restarted.")
    running_duration: str | None = Field(None, description="The time from creation to the last change of phase.")
    controlled_resources: dict[str, str] = Field(
        default_factory=dict, description="What the controller keeps for the job, such as volume claims."
    )
    conditions: tuple[JobCondition, ...] = Field((), description="The phases so far, the most recent last.")


class Job(Resource):
    """A batch job: one or more tasks of identical pods, which start together or not at all."""

    spec: JobSpec = Field(default_factory=JobSpec, description="What to run.")
    status: JobStatus = Field(default_factory=JobStatus, description="How the job is doing.")
