"""The VolcanoJob kind: the name that tutorials give to a Job."""

from pydantic import Field

from pumice.api.job import JobSpec, JobStatus
from pumice.api.meta import Resource


class VolcanoJob(Resource):
    """Yields a Job of the same name once its Queue exists, and shows that Job's status."""

    spec: JobSpec = Field(default_factory=JobSpec, description="The spec of the Job.")
    status: JobStatus = Field(
        default_factory=JobStatus, description="The status of the Job. Until there is one, `state` says why not."
    )
