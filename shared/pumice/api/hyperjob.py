"""The HyperJob kind: several Jobs that form one piece of work, each placed whole on a member cluster."""

from enum import StrEnum
from typing import Annotated

from pydantic import Field

from pumice.api.dispatch import WAITING_FOR_DISPATCHER
from pumice.api.fields import Count, DnsLabel, DnsSubdomain, Required, Schema
from pumice.api.job import JobSpec, JobState
from pumice.api.meta import Condition, Model, Resource
from pumice.api.objects import JsonObject

# The labels of a child.
HYPER_JOB_NAME = "volcano.sh/hyperjob-name"
REPLICATED_JOB_NAME = "volcano.sh/replicatedjob-name"
TEMPLATE_HASH = "volcano.sh/vcjob-template-spec-hash"


def _keyed_by(field: str) -> Schema:
    return Schema({"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [field]})


class HyperJobPhase(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    COMPLETED = "Completed"
    FAILED = "Failed"


class SplitPolicy(Model):
    mode: Annotated[str, Schema(enum=["static", "auto"])] = Field(
        "", description="With static, the parts are those that replicas and templateSpec give. auto is refused."
    )
    accelerators: int | None = Field(None, description="Must be what one Job asks for, or what all do together.")
    accelerator_type: str | None = Field(None, description="Their resource name, such as nvidia.com/gpu.")


class ReplicatedJob(Model):
    name: Annotated[DnsLabel, Required] = Field("", description="Its Jobs are named <hyperjob>-<name>-<index>.")
    replicas: Annotated[Count, Schema(default=1)] = Field(1, description="How many Jobs are made from the template.")
    template_spec: Annotated[JobSpec, Required] = Field(default_factory=JobSpec, description="The spec of each Job.")
    cluster_names: tuple[DnsSubdomain, ...] = Field(
        (), description="The only MemberClusters that these Jobs may go to. Absent: any."
    )
    split_policy: SplitPolicy | None = Field(
        None, description="Checked against replicas and templateSpec. Pumice never cuts a Job in parts."
    )


class HyperJobSpec(Model):
    replicated_jobs: Annotated[tuple[ReplicatedJob, ...], _keyed_by("name")] = Field(
        (), description="The templates of the Jobs, and how many each yields."
    )
    min_available: Count = Field(
        0, description="No Job is placed until this many fit at once. Absent or 0: each is placed as soon as it fits."
    )
    max_domains: Count = Field(0, description="The most member clusters that the Jobs may be on. Absent or 0: any.")
    plugins: dict[str, tuple[str, ...]] = Field(
        default_factory=dict,
        description="Added to each Job's plugins, unless its template names them too. They work within each Job.",
    )

    @property
    def job_count(self) -> int:
        return sum(max(replicated.replicas, 0) for replicated in self.replicated_jobs)


class HyperJobState(Model):
    phase: Annotated[str, Schema(enum=list(HyperJobPhase))] = Field("", description="Where it is in its life.")
    reason: str = Field("", description="What it waits for or failed of, in one CamelCase word.")
    message: str = Field("", description="What it waits for or failed of, for people.")


class JobRecord(Model):
    cluster: str = Field("", description="The MemberCluster that the Job went to.")
    succeeded: Count = Field(0, description="Its pods that had succeeded when it ended.")
    failed: Count = Field(0, description="Its pods that had failed when it ended.")


class ReplicatedJobStatus(Model):
    name: Annotated[str, Required] = Field("", description="The name of the entry in spec.replicatedJobs.")
    job_states: dict[str, JobState] = Field(default_factory=dict, description="The state of each Job, by name.")
    job_records: dict[str, JobRecord] = Field(
        default_factory=dict, description="What is kept of each Job that was placed or has ended, by name."
    )
    pending: Count = Field(0, description="Pods that are Pending.")
    running: Count = Field(0, description="Pods that are Running.")
    succeeded: Count = Field(0, description="Pods that have succeeded.")
    failed: Count = Field(0, description="Pods that have failed.")
    terminating: Count = Field(0, description="Pods that are being deleted.")
    unknown: Count = Field(0, description="Pods whose phase is Unknown.")


class HyperJobStatus(Model):
    state: HyperJobState = Field(default_factory=HyperJobState, description="The state of the whole.")
    split_count: Count | None = Field(None, description="How many Jobs there are to be: the sum of all replicas.")
    observed_generation: int = Field(0, description="The generation of the spec that this status is about.")
    conditions: Annotated[tuple[Condition, ...], _keyed_by("type")] = Field(
        (), description="Completed or Failed, once every Job has ended. The status does not change after that."
    )
    replicated_jobs_status: Annotated[tuple[ReplicatedJobStatus, ...], _keyed_by("name")] = Field(
        (), description="The Jobs and pods of each entry in spec.replicatedJobs."
    )

    @property
    def has_ended(self) -> bool:
        endings = HyperJobPhase.COMPLETED, HyperJobPhase.FAILED
        return any(condition.type in endings and condition.status == "True" for condition in self.conditions)


# The API server shows this until a status is written, so a HyperJob says why it waits where no dispatcher runs.
_UNSEEN = {
    "phase": HyperJobPhase.PENDING.value,
    "reason": WAITING_FOR_DISPATCHER,
    "message": "no pumice-dispatcher has looked at it yet; that program makes its jobs, and is off by default",
}


class HyperJob(Resource):
    """Makes Jobs from templates, has each placed whole on a member cluster, and sums up how they are doing."""

    spec: HyperJobSpec = Field(default_factory=HyperJobSpec, description="The Jobs, and where they may go.")
    status: Annotated[HyperJobStatus, Schema(default={"state": _UNSEEN})] = Field(
        default_factory=lambda: HyperJobStatus(state=HyperJobState(**_UNSEEN)), description="How the Jobs are doing."
    )


def child_name(hyper_job: str, replicated_job: str, index: int) -> str:
    return f"{hyper_job}-{replicated_job}-{index}"


def child_specs(raw_spec: JsonObject) -> list[JsonObject]:
    """For each entry, the spec of its Jobs. The HyperJob must have been read without a fault."""
    templates = [entry.get("templateSpec") or {} for entry in raw_spec.get("replicatedJobs") or ()]
    if not (plugins := raw_spec.get("plugins")):
        return templates
    return [template | {"plugins": plugins | (template.get("plugins") or {})} for template in templates]
