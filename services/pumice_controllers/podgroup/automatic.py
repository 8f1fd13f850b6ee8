"""The PodGroup that a pod and its owner call for."""

import re
from collections.abc import Iterable

from pumice.api import keys
from pumice.api.full_size import FULL_SIZE, format_full_size
from pumice.api.kinds import POD_GROUP
from pumice.api.objects import JsonObject
from pumice.api.podgroup import PodGroupPhase, PodGroupSpec
from pumice.api.resources import format_resources
from pumice.api.topology import NetworkTopology
from pumice_controllers.patches import group_spec_json, group_spec_patch
from pumice_controllers.podgroup.views import Workload, WorkloadPod
from pumice_controllers.views import GroupView

_COUNT = re.compile(r"\+?[0-9]{1,10}")
_MAX_COUNT = 2**31 - 1


def typical_pod(pods: Iterable[WorkloadPod], owner: Workload | None) -> WorkloadPod:
    """The pod that best shows what the owner's next pods will be like."""
    return max(pods, key=lambda pod: (owner is not None and pod.revision == owner.revision, pod.created, pod.key))


def group_manifest(pod: WorkloadPod, owner: Workload | None) -> JsonObject:
    metadata = {
        "name": pod.group.name,
        "namespace": pod.group.namespace,
        "labels": pod.hint_labels,
        "annotations": _annotations(pod, owner),
        "ownerReferences": pod.group_owners,
    }
    return {
        "apiVersion": POD_GROUP.api_version,
        "kind": POD_GROUP.kind,
        "metadata": metadata,
        "spec": group_spec_json(_spec(pod, owner)),
        "status": {"phase": PodGroupPhase.PENDING},
    }


def group_patch(group: GroupView, pod: WorkloadPod, owner: Workload | None) -> JsonObject:
    """What has changed since the group was made; empty if nothing. The queue stays, whoever has set it."""
    spec = group_spec_patch(group.spec, _spec(pod, owner), {"min_member", "min_resources", "priority_class_name"})
    annotations = dict(_annotations(pod, owner).items() - group.annotations.items())
    return {"metadata": {"uid": group.uid, "annotations": annotations}, "spec": spec} if spec or annotations else {}


def _spec(pod: WorkloadPod, owner: Workload | None) -> PodGroupSpec:
    asked = _count(owner.min_member) if owner else None
    members = 1 if asked is None else asked
    return PodGroupSpec(
        min_member=members,
        min_resources={**format_resources({name: amount * members for name, amount in pod.usage.items()})},
        queue=pod.settings.get(keys.GROUP_QUEUE_NAME) or keys.DEFAULT_QUEUE,
        priority_class_name=pod.priority_class_name,
        network_topology=_topology(pod.settings),
    )


def _annotations(pod: WorkloadPod, owner: Workload | None) -> dict[str, str]:
    annotations = (owner.annotations if owner else {}) | pod.hint_annotations
    if owner and owner.replicas and _topology(pod.settings):
        annotations[FULL_SIZE] = format_full_size({"": (owner.replicas, pod.usage)})
    return annotations


def _topology(settings: dict[str, str]) -> NetworkTopology | None:
    mode, tier = settings.get(keys.NETWORK_TOPOLOGY_MODE), settings.get(keys.NETWORK_TOPOLOGY_HIGHEST_TIER)
    if mode is None and tier is None:
        return None
    soft = (mode or "").lower() == "soft"
    return NetworkTopology(mode="soft" if soft else "hard", highest_tier_allowed=_count(tier or ""))


def _count(text: str) -> int | None:
    return int(text) if _COUNT.fullmatch(text) and int(text) <= _MAX_COUNT else None
