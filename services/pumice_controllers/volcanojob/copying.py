"""What a Job takes over from its VolcanoJob, at first and after an edit."""

from pumice.api.objects import JsonObject
from pumice.api.volcanojob import VolcanoJob
from pumice_controllers.job.views import JobView
from pumice_controllers.owners.edits import COPIED_GENERATION, allowed_edits, copied_metadata, fixed_differences
from pumice_controllers.owners.source import Source


def job_manifest(source: Source[VolcanoJob]) -> JsonObject:
    labels, annotations = copied_metadata(source.resource.metadata)
    annotations[COPIED_GENERATION] = str(source.generation)
    return source.job_manifest(source.key.name, source.raw_spec, labels, annotations)


def spec_is_behind(source: Source[VolcanoJob], job: JobView) -> bool:
    return job.metadata.annotations.get(COPIED_GENERATION) != str(source.generation)


def spec_patch(source: Source[VolcanoJob], stored_job: JsonObject) -> JsonObject:
    """Passes on the edits that a Job allows."""
    return {
        "metadata": {
            "resourceVersion": stored_job["metadata"]["resourceVersion"],
            "annotations": {COPIED_GENERATION: str(source.generation)},
        },
        "spec": allowed_edits(source.raw_spec, stored_job["spec"]),
    }


def ignored_edits(source: Source[VolcanoJob], job: JobView) -> list[str]:
    """The fields of the spec that were edited although a Job does not allow it."""
    return [] if source.generation == 1 else [f"spec.{field}" for field in fixed_differences(source.raw_spec, job)]
