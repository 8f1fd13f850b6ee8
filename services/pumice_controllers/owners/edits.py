"""What a Job takes over from a VolcanoJob or a HyperJob, at first and after an edit."""

from typing import Any

from pumice.api.colocation_batch import as_converted
from pumice.api.job import JobSpec
from pumice.api.job_defaults import with_defaults
from pumice.api.meta import ObjectMeta
from pumice.api.objects import JsonObject
from pumice_controllers.job.views import JobView

# On the Job. The keys that were copied, separated by commas, so that one which is removed later is removed here too.
COPIED_LABELS = "pumice.io/copied-labels"
COPIED_ANNOTATIONS = "pumice.io/copied-annotations"
# On the Job. The generation of the VolcanoJob whose spec it has, so that scaling the Job itself is not undone.
COPIED_GENERATION = "pumice.io/copied-generation"

ONLY_SCALING = "a job can only be scaled or given a priority"

# With these the Job would pass for something that a tool has applied, and the tool would prune it.
_NOT_COPIED = frozenset(
    {
        "kubectl.kubernetes.io/last-applied-configuration",
        "applyset.kubernetes.io/part-of",
        "argocd.argoproj.io/tracking-id",
        COPIED_LABELS,
        COPIED_ANNOTATIONS,
        COPIED_GENERATION,
    }
)
_EDITABLE: dict[str, Any] = {
    "min_available": True,
    "priority_class_name": True,
    "tasks": {"__all__": {"replicas", "min_available"}},
    # The job controller fills these in.
    "volumes": {"__all__": {"volume_claim_name"}},
}


def copied_metadata(source: ObjectMeta) -> tuple[dict[str, str], dict[str, str]]:
    """The Job's labels and annotations."""
    labels, annotations = (
        {key: value for key, value in given.items() if key not in _NOT_COPIED}
        for given in (source.labels, source.annotations)
    )
    records = {COPIED_LABELS: ",".join(sorted(labels)), COPIED_ANNOTATIONS: ",".join(sorted(annotations))}
    return labels, annotations | {key: keys for key, keys in records.items() if keys}


def metadata_patch(source: ObjectMeta, job: JobView) -> JsonObject:
    """Empty if there is nothing to change. What others have put on the Job stays."""
    labels, annotations = copied_metadata(source)
    had = job.metadata.annotations
    earlier_annotations = [*had.get(COPIED_ANNOTATIONS, "").split(","), COPIED_LABELS, COPIED_ANNOTATIONS]
    changes = {
        "labels": _changes(job.metadata.labels, labels, had.get(COPIED_LABELS, "").split(",")),
        "annotations": _changes(had, annotations, earlier_annotations),
    }
    return {field: change for field, change in changes.items() if change}


def allowed_edits(raw_spec: JsonObject, stored_spec: JsonObject) -> JsonObject:
    """A merge patch of a Job's spec. It fits only this version of the Job, as it replaces its tasks."""
    wanted = with_defaults(raw_spec)
    sizes = {
        task["name"]: {"replicas": task.get("replicas", 0), "minAvailable": task["minAvailable"]}
        for task in wanted.get("tasks", ())
    }
    tasks = [task | sizes.get(task["name"], {}) for task in with_defaults(stored_spec).get("tasks", ())]
    return {
        "minAvailable": wanted.get("minAvailable"),
        "priorityClassName": wanted.get("priorityClassName"),
        "tasks": tasks or None,
    }


def fixed_differences(raw_spec: JsonObject, job: JobView) -> list[str]:
    """The fields of the spec that differ, although a Job does not let them change."""
    raw_spec = as_converted(raw_spec, job.metadata.annotations, job.spec)
    wanted = JobSpec.model_validate(with_defaults(raw_spec, job.spec.scheduler_name))
    ours, theirs = (spec.model_dump(exclude=_EDITABLE) for spec in (wanted, job.spec))
    return [field for field in ours if ours[field] != theirs[field]]


def _changes(present: dict[str, str], wanted: dict[str, str], copied_earlier: list[str]) -> JsonObject:
    removed = {key: None for key in copied_earlier if key in present and key not in wanted}
    return removed | {key: value for key, value in wanted.items() if present.get(key) != value}
