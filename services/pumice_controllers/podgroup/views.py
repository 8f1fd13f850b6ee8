"""Pods that have, or are to get, an automatic PodGroup, and the workloads that own them."""

from typing import NamedTuple

from pumice.api import keys
from pumice.api.kinds import BATCH_JOB, DAEMON_SET, REPLICA_SET, STATEFUL_SET, Kind
from pumice.api.objects import JsonObject, Key
from pumice.api.resources import Amounts, quota_usage
from pumice_controllers.hints import group_hint_annotations, hint_labels, inherited_annotations

_WORKLOAD_KINDS = {(kind.api_version, kind.kind): kind for kind in (REPLICA_SET, STATEFUL_SET, DAEMON_SET, BATCH_JOB)}
_GROUP_SETTINGS = (keys.GROUP_QUEUE_NAME, keys.NETWORK_TOPOLOGY_MODE, keys.NETWORK_TOPOLOGY_HIGHEST_TIER)
_REVISION_LABEL = "controller-revision-hash"


def automatic_group_name(owner_uid: str) -> str:
    return f"podgroup-{owner_uid}"


class WorkloadRef(NamedTuple):
    kind: Kind
    key: Key
    uid: str


class WorkloadPod(NamedTuple):
    key: Key
    uid: str
    group: Key
    joined: bool
    """Whether it has the group's annotation already."""
    pending: bool
    created: str
    revision: str
    group_owners: list[JsonObject]
    workload: WorkloadRef | None
    usage: Amounts
    priority_class_name: str
    settings: dict[str, str]
    """Its annotations that choose the group's queue and topology."""
    hint_labels: dict[str, str]
    hint_annotations: dict[str, str]


def workload_pod(raw: JsonObject) -> WorkloadPod | None:
    """None for a pod that needs no automatic group: it has brought its own, or it is over."""
    metadata, phase = raw["metadata"], (raw.get("status") or {}).get("phase", "Pending")
    annotations, labels = metadata.get("annotations") or {}, metadata.get("labels") or {}
    owners = metadata.get("ownerReferences") or []
    controller = next((owner for owner in owners if owner.get("controller")), None)
    name = automatic_group_name((controller or metadata)["uid"])
    joined = annotations.get(keys.GROUP_NAME)
    if (joined and joined != name) or phase in ("Succeeded", "Failed") or "deletionTimestamp" in metadata:
        return None
    key = Key.of(raw)
    itself = {"apiVersion": "v1", "kind": "Pod", "name": key.name, "uid": metadata["uid"]}
    workloads = (
        WorkloadRef(kind, Key(key.namespace, owner["name"]), owner["uid"])
        for owner in owners
        if (kind := _WORKLOAD_KINDS.get((owner["apiVersion"], owner["kind"])))
    )
    return WorkloadPod(
        key=key,
        uid=metadata["uid"],
        group=Key(key.namespace, name),
        joined=bool(joined),
        pending=phase == "Pending",
        created=metadata["creationTimestamp"],
        revision=labels.get(_REVISION_LABEL, ""),
        group_owners=owners if controller else [itself | {"controller": True, "blockOwnerDeletion": True}],
        workload=next(workloads, None),
        usage=quota_usage(raw["spec"]),
        priority_class_name=raw["spec"].get("priorityClassName", ""),
        settings={name: annotations[name] for name in _GROUP_SETTINGS if name in annotations},
        hint_labels=hint_labels(labels),
        hint_annotations=group_hint_annotations(annotations),
    )


class Workload(NamedTuple):
    """A ReplicaSet, StatefulSet, DaemonSet or Kubernetes Job."""

    uid: str
    group: Key
    scaled_to_zero: bool
    min_member: str
    annotations: dict[str, str]
    revision: str
    """The revision that a StatefulSet is updating its pods to."""
    replicas: int = 0
    """How many pods it runs at once, if it says."""


def workload(raw: JsonObject) -> Workload:
    metadata = raw["metadata"]
    annotations = metadata.get("annotations") or {}
    return Workload(
        uid=metadata["uid"],
        group=Key(metadata["namespace"], automatic_group_name(metadata["uid"])),
        scaled_to_zero=raw["spec"].get("replicas") == 0,
        min_member=annotations.get(keys.GROUP_MIN_MEMBER, ""),
        annotations=inherited_annotations(annotations),
        revision=(raw.get("status") or {}).get("updateRevision", ""),
        replicas=raw["spec"].get("replicas") or raw["spec"].get("parallelism") or 0,
    )
