"""The opt-in rule that gives offline pods batch resources in place of CPU and memory."""

from pumice.api.colocation_batch import BatchNames, converted_job, converted_pod
from pumice.api.job import Job
from pumice.api.kinds import JOB
from pumice.api.meta import ObjectMeta, controller_of
from pumice.api.objects import JsonObject


def pod_on_batch_resources(raw: JsonObject, metadata: ObjectMeta, names: BatchNames) -> JsonObject:
    """A Job's pods stay as their template is, which its PodGroup was summed from, even if it predates the rule."""
    owner = controller_of(metadata)
    if owner and (owner.api_version, owner.kind) == (JOB.api_version, JOB.kind):
        return raw
    return converted_pod(raw, names)


def converted_again(raw: JsonObject, old: Job) -> JsonObject:
    """Applying a manifest again brings its CPU and memory back. It goes by the stored Job, not by today's flags."""
    names = BatchNames.recorded(old.metadata.annotations)
    return converted_job(raw, names, old.spec) if names else raw
