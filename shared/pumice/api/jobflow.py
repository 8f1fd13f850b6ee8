"""The JobFlow and JobTemplate kinds: Jobs that run in an order."""

from enum import StrEnum
from typing import Annotated

from pydantic import Field

from pumice.api.fields import Count, Required, Schema, Time, no_effect
from pumice.api.job import JobSpec, TaskState
from pumice.api.meta import Model, Resource

Port = Annotated[int, Schema(minimum=0, maximum=65535)]

# The phases of pods that meet a probe. A pod that has succeeded has run, even if nobody saw it.
PROBED_PHASES = {
    "pending": ("Pending", "Running", "Succeeded"),
    "running": ("Running", "Succeeded"),
    "succeeded": ("Succeeded",),
    "completed": ("Succeeded",),
    "failed": ("Failed",),
}


class FlowPhase(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    SUCCEED = "Succeed"
    FAILED = "Failed"
    TERMINATING = "Terminating"


class HttpHeader(Model):
    name: str = Field("", description="The header's name.")
    value: str = Field("", description="The header's value.")


class HttpProbe(Model):
    task_name: str = Field("", description="The task whose pods are asked.")
    path: str = Field("", description="The path to GET.")
    port: Port = Field(0, description="The port to connect to.")
    http_header: HttpHeader | None = Field(None, description="A header to send.")


class TcpProbe(Model):
    task_name: str = Field("", description="The task whose pods are asked.")
    port: Port = Field(0, description="The port to connect to.")


class TaskStatusProbe(Model):
    task_name: str = Field("", description="The task to look at.")
    phase: str = Field("", description="What all its pods must reach: Pending, Running, Succeeded or Failed.")


class Probe(Model):
    http_get_list: tuple[HttpProbe, ...] = Field((), description=no_effect("HTTP requests that must succeed."))
    tcp_socket_list: tuple[TcpProbe, ...] = Field((), description=no_effect("TCP connections that must succeed."))
    task_status_list: tuple[TaskStatusProbe, ...] = Field((), description="Phases that tasks must reach.")


class FlowDependency(Model):
    targets: tuple[str, ...] = Field((), description="The steps whose Jobs must all be Completed first.")
    probe: Probe | None = Field(None, description="Lets the step start before its targets are Completed.")


class FlowPatch(Model):
    job_spec: JobSpec | None = Field(
        None, description="Merged into the template's spec. Tasks, containers and the like are matched by name."
    )


class Flow(Model):
    name: Annotated[str, Required, Schema(minLength=1)] = Field(
        "", description="Names both the step and its JobTemplate, in the same namespace."
    )
    depends_on: FlowDependency | None = Field(None, description="What the step waits for.")
    patch: FlowPatch | None = Field(None, description="Changes to the template for this step.")


class JobFlowSpec(Model):
    flows: tuple[Flow, ...] = Field((), description="The steps.")
    job_retain_policy: Annotated[str, Schema(enum=["retain", "delete"])] = Field(
        "retain", description="Whether the Jobs are kept (the default) or deleted once the flow has succeeded."
    )


class JobFlowState(Model):
    phase: Annotated[str, Schema(enum=list(FlowPhase))] = Field("", description="Where the flow is in its life.")
    reason: str = Field("", description="What the flow waits for or failed of, in one CamelCase word.")
    message: str = Field("", description="What the flow waits for or failed of, for people.")


class StepCondition(Model):
    phase: str = Field("", description="The Job's phase.")
    create_time: Time | None = Field(None, description="When the Job was created.")
    running_duration: str | None = Field(None, description="How long the Job has run.")
    task_status_count: dict[str, TaskState] = Field(default_factory=dict, description="The Job's pod counts by task.")


class Period(Model):
    state: str = Field("", description="The Job's phase.")
    start_timestamp: Time | None = Field(None, description="When the period began.")
    end_timestamp: Time | None = Field(None, description="When the period ended.")


class StepHistory(Period):
    name: str = Field("", description="The Job's name.")
    restart_count: Count = Field(0, description="How often the Job was restarted.")
    running_histories: tuple[Period, ...] = Field((), description="The phases that the Job went through.")


class JobFlowStatus(Model):
    state: JobFlowState = Field(default_factory=JobFlowState, description="The state of the whole flow.")
    pending_jobs: tuple[str, ...] = Field((), description="Jobs that are Pending.")
    running_jobs: tuple[str, ...] = Field((), description="Jobs that are Running.")
    failed_jobs: tuple[str, ...] = Field((), description="Jobs that have Failed.")
    completed_jobs: tuple[str, ...] = Field((), description="Jobs that are Completed.")
    terminated_jobs: tuple[str, ...] = Field((), description="Jobs that are Terminated.")
    unknown_jobs: tuple[str, ...] = Field((), alias="unKnowJobs", description="Jobs in any other phase.")
    conditions: dict[str, StepCondition] = Field(default_factory=dict, description="The state of each Job, by name.")
    job_status_list: tuple[StepHistory, ...] = Field((), description="The history of each Job.")


class JobFlow(Resource):
    """Runs Jobs, made from JobTemplates, in the order of their dependencies."""

    spec: JobFlowSpec = Field(default_factory=JobFlowSpec, description="The steps and their order.")
    status: JobFlowStatus = Field(default_factory=JobFlowStatus, description="How far the flow has come.")


class JobTemplateStatus(Model):
    job_depends_on_list: tuple[str, ...] = Field((), description="The Jobs that were made from this template.")


class JobTemplate(Resource):
    """A Job spec that the steps of a JobFlow refer to by name."""

    spec: JobSpec = Field(default_factory=JobSpec, description="The spec of each Job made from the template.")
    status: JobTemplateStatus = Field(default_factory=JobTemplateStatus, description="Where the template is used.")
