"""The CronJob kind: Jobs on a timetable."""

from typing import Annotated

from pydantic import Field

from pumice.api.fields import Count, Required, Schema, Time
from pumice.api.job import KEEP_UNKNOWN_FIELDS, JobSpec, TemplateMeta
from pumice.api.meta import Model, Resource


class CronJobTemplate(Model):
    metadata: Annotated[TemplateMeta, KEEP_UNKNOWN_FIELDS] = Field(
        default_factory=TemplateMeta, description="Labels and annotations of each Job."
    )
    spec: JobSpec = Field(default_factory=JobSpec, description="The spec of each Job.")


class CronJobSpec(Model):
    schedule: Annotated[str, Required] = Field("", description="A five-field cron expression, or one like @hourly.")
    time_zone: str | None = Field(None, description="The IANA zone of the schedule. Absent: the controller's own.")
    starting_deadline_seconds: Annotated[int, Schema(minimum=0)] | None = Field(
        None, description="A run that is more than this many seconds late is skipped."
    )
    concurrency_policy: Annotated[str, Schema(enum=["Allow", "Forbid", "Replace"], default="Allow")] = Field(
        "Allow", description="What happens when a run is due while the last one is unfinished."
    )
    suspend: Annotated[bool, Schema(default=False)] = Field(False, description="Start no new runs.")
    job_template: Annotated[CronJobTemplate, Required] = Field(
        default_factory=CronJobTemplate, description="The Job to create for each run."
    )
    successful_jobs_history_limit: Annotated[Count, Schema(default=3)] = Field(3, description="Completed Jobs to keep.")
    failed_jobs_history_limit: Annotated[Count, Schema(default=1)] = Field(
        1, description="Failed and Terminated Jobs to keep."
    )


class ObjectReference(Model):
    api_version: str = Field("", description="API version of the object.")
    kind: str = Field("", description="Kind of the object.")
    namespace: str = Field("", description="Namespace of the object.")
    name: str = Field("", description="Name of the object.")
    uid: str = Field("", description="UID of the object.")
    resource_version: str = Field("", description="The version of the object that is meant.")
    field_path: str = Field("", description="The part of the object that is meant, if not all of it.")


class CronJobStatus(Model):
    active: tuple[ObjectReference, ...] = Field((), description="The unfinished Jobs.")
    last_schedule_time: Time | None = Field(None, description="When the last run that started was due.")
    last_successful_time: Time | None = Field(None, description="When a Job last completed.")
    reason: str = Field("", description="Why runs do not start, in one CamelCase word. Absent while all is well.")
    message: str = Field("", description="Why runs do not start, for people.")


class CronJob(Resource):
    """Creates a Job on a repeating schedule."""

    spec: CronJobSpec = Field(default_factory=CronJobSpec, description="What to run, and when.")
    status: CronJobStatus = Field(default_factory=CronJobStatus, description="The current and the latest runs.")
