"""What the copies of the hub's objects look like, and what comes back from a job's. No I/O."""

from collections.abc import Mapping

from pumice.api import dispatch, keys, kinds
from pumice.api.dispatch import Placement
from pumice.api.duration import format_duration
from pumice.api.job import JobAction, JobPhase, JobStatus
from pumice.api.meta import ObjectMeta
from pumice.api.objects import JsonObject, Key
from pumice_controllers.job.ledger import LEDGER_KEY
from pumice_controllers.job.views import JobView
from pumice_controllers.job.wall_time import limit_of
from pumice_controllers.views import CommandView

CONTENT: dict[kinds.Kind, tuple[str, ...]] = {
    kinds.NAMESPACE: (),
    kinds.QUEUE: ("spec",),
    # Not globalDefault, which would change the priority of the member's own pods.
    kinds.PRIORITY_CLASS: ("value", "preemptionPolicy", "description"),
    kinds.CONFIG_MAP: ("data", "binaryData"),
    kinds.SECRET: ("type", "data"),
    kinds.JOB: ("spec",),
}

# What tools and controllers note for themselves. On a member, Helm or Argo CD would take the copy for their own.
_LOCAL_PREFIXES = (
    *("kubectl.kubernetes.io/", "meta.helm.sh/", "argocd.argoproj.io/", "app.kubernetes.io/managed-by"),
    *(keys.CLOSED_BY_PARENT, keys.FAIR_SHARE_USAGE, keys.SCHEDULER_PROFILE_PREFIX),
)
_IMPOSED = {
    **dict.fromkeys((JobPhase.ABORTING, JobPhase.ABORTED), JobAction.ABORT_JOB),
    **dict.fromkeys((JobPhase.TERMINATING, JobPhase.TERMINATED, JobPhase.FAILED), JobAction.TERMINATE_JOB),
    **dict.fromkeys((JobPhase.COMPLETING, JobPhase.COMPLETED), JobAction.COMPLETE_JOB),
}


def content_of(kind: kinds.Kind, raw: JsonObject) -> JsonObject:
    return {field: raw[field] for field in CONTENT[kind] if field in raw}


def copy_of(kind: kinds.Kind, raw: JsonObject, hub_id: str) -> JsonObject:
    """Without UID, status, owners or finalizers."""
    original = raw["metadata"]
    metadata = {name: original[name] for name in ("name", "namespace") if name in original} | {
        "labels": _portable(original.get("labels")) | {dispatch.HUB: hub_id, dispatch.HUB_UID: original["uid"]},
        "annotations": _portable(original.get("annotations")),
    }
    return {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, **content_of(kind, raw)}


def held_copy(raw: JsonObject, job: JobView, hub_id: str, run_time: str | None) -> JsonObject:
    """It has no TTL, so that it stays until the hub's job goes."""
    copy = copy_of(kinds.JOB, raw, hub_id)
    copy["spec"] = {name: value for name, value in raw["spec"].items() if name != "ttlSecondsAfterFinished"}
    copy["spec"] |= _size_of(job, raw)
    marks = {dispatch.ATTEMPT: str(dispatch.placement_of(job.metadata).attempt), dispatch.HELD: "true"}
    copy["metadata"]["annotations"] |= marks | ({keys.MAX_RUN_TIME: run_time} if run_time else {})
    return copy


def run_time_of(job: JobView, ceiling: str | None) -> str | None:
    """The hub's queue limits the job also on a member that has a queue of its own by that name."""
    return format_duration(limit.seconds) if (limit := limit_of(job, ceiling)) else None


def is_copy_for(copy: ObjectMeta, placement: Placement) -> bool:
    if placement.copy_uid:
        return copy.uid == placement.copy_uid
    made_for = copy.labels.get(dispatch.HUB_UID), copy.annotations.get(dispatch.ATTEMPT)
    return made_for == (placement.job_uid, str(placement.attempt))


def changeable_part(job: JobView) -> object:
    spec = job.spec
    return spec.min_available, spec.priority_class_name, [(task.replicas, task.min_available) for task in spec.tasks]


def spec_patch(job: JobView, raw_copy: JsonObject) -> JsonObject:
    return _size_of(job, raw_copy) | {"priorityClassName": job.spec.priority_class_name or None}


def _size_of(job: JobView, raw: JsonObject) -> JsonObject:
    """The templates stay as they are stored."""
    tasks = [
        stored | {"replicas": task.replicas, "minAvailable": task.min_available}
        for stored, task in zip(raw["spec"]["tasks"], job.spec.tasks, strict=False)
    ]
    return {"minAvailable": job.spec.min_available, "tasks": tasks}


def mirrored(copy: JobView) -> JobStatus:
    resources = {name: value for name, value in copy.status.controlled_resources.items() if name != LEDGER_KEY}
    return copy.status.model_copy(update={"controlled_resources": resources})


def imposed_command(job: JobView) -> CommandView | None:
    """What a client means that writes the phase itself, as TorchX does to cancel."""
    if not job.phase_was_imposed or job.phase not in _IMPOSED:
        return None
    name = f"phase-{job.phase.lower()}"
    uid = f"{name}-{job.status.version}"
    return CommandView(Key(job.key.namespace, name), uid, _IMPOSED[job.phase], kinds.JOB, job.key, ("", 0))


def _portable(marks: Mapping[str, str] | None) -> dict[str, str]:
    return {
        key: value
        for key, value in (marks or {}).items()
        if not (dispatch.is_own_mark(key) or key.startswith(_LOCAL_PREFIXES))
    }
