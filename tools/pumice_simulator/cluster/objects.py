"""Reading and copying objects. None is ever changed in place, so copies share whatever they have in common."""

from pumice.api.kinds import Kind
from pumice.api.objects import JsonObject, parse_time

FINISHED_POD_PHASES = ("Succeeded", "Failed")


def merged(raw: JsonObject, patch: JsonObject) -> JsonObject:
    """The result of a JSON merge patch."""
    result = dict(raw)
    for name, value in patch.items():
        if value is None:
            result.pop(name, None)
        elif isinstance(value, dict):
            result[name] = merged(old if isinstance(old := result.get(name), dict) else {}, value)
        else:
            result[name] = value
    return result


def with_pod_status(pod: JsonObject, patch: JsonObject) -> JsonObject:
    """The patch's conditions replace only those of their types."""
    status = status_of(pod)
    conditions = {each["type"]: each for either in (status, patch) for each in either.get("conditions") or ()}
    return pod | {"status": status | patch | {"conditions": list(conditions.values())}}


def annotations_of(raw: JsonObject) -> dict[str, str]:
    return raw["metadata"].get("annotations") or {}


def status_of(raw: JsonObject) -> JsonObject:
    return raw.get("status") or {}


def created(raw: JsonObject) -> float:
    return parse_time(raw["metadata"]["creationTimestamp"])


def controller_of(raw: JsonObject) -> JsonObject:
    """Empty if it has none."""
    return next((owner for owner in raw["metadata"].get("ownerReferences") or () if owner.get("controller")), {})


def is_kind(raw_or_reference: JsonObject, kind: Kind) -> bool:
    return raw_or_reference.get("kind") == kind.kind and raw_or_reference.get("apiVersion") == kind.api_version


def reference_to(raw: JsonObject) -> JsonObject:
    identity = {"name": raw["metadata"]["name"], "uid": raw["metadata"]["uid"]}
    return {"apiVersion": raw["apiVersion"], "kind": raw["kind"], **identity, "controller": True}


def has_finished(pod: JsonObject) -> bool:
    return status_of(pod).get("phase") in FINISHED_POD_PHASES


def is_deleting(raw: JsonObject) -> bool:
    return "deletionTimestamp" in raw["metadata"]


def running_since(pod: JsonObject) -> float | None:
    """What the status of a pod that has started says, or else when it was created."""
    status = status_of(pod)
    if status.get("phase", "Pending") == "Pending":
        return None
    return parse_time(status["startTime"]) if status.get("startTime") else created(pod)
