"""The rules for a new PodGroup."""

from collections.abc import Sequence

from pumice.api import kinds
from pumice.api.job import Job
from pumice.api.keys import DEFAULT_QUEUE, GROUP_QUEUE_NAME
from pumice.api.meta import ObjectMeta, OwnerReference, controller_of
from pumice.api.objects import JsonObject
from pumice.api.podgroup import PodGroup
from pumice_admission.rules.run_time import estimate_warnings
from pumice_admission.rules.submission import Destination, topology_faults
from pumice_admission.rules.template import quantity_faults
from pumice_admission.rules.verdict import Finding, Verdict


def owning_job(metadata: ObjectMeta) -> OwnerReference | None:
    owner = controller_of(metadata)
    return owner if owner and (owner.api_version, owner.kind) == (kinds.JOB.api_version, kinds.JOB.kind) else None


def follows_namespace(raw: JsonObject, metadata: ObjectMeta) -> bool:
    """Whether the namespace chooses the group's queue. A Job's group stays in the queue of its Job."""
    spec = raw.get("spec", {})
    return isinstance(spec, dict) and spec.get("queue", DEFAULT_QUEUE) == DEFAULT_QUEUE and not owning_job(metadata)


def in_queue_of_namespace(raw: JsonObject, namespace: ObjectMeta) -> JsonObject:
    queue = namespace.annotations.get(GROUP_QUEUE_NAME)
    return raw | {"spec": raw.get("spec", {}) | {"queue": queue}} if queue else raw


def validate_pod_group(
    group: PodGroup, destination: Destination, job: Job | None = None, denials: Sequence[Finding] = ()
) -> Verdict:
    """`job` is the stored Job that the group names as its owner. `denials` come from the queue's limits.

    That job was admitted to its queue once, and may have a group there again after a restart, even if the queue
    has since been closed or given limits.
    """
    faults = [
        *quantity_faults(group.spec.min_resources, "spec.minResources"),
        *topology_faults(group.spec.network_topology, "spec"),
    ]
    for position, policy in enumerate(group.spec.sub_group_policy):
        prefix = f"in subGroupPolicy '{policy.name}': "
        faults += topology_faults(policy.network_topology, f"spec.subGroupPolicy[{position}]", prefix)
    if destination.queue is None:
        faults.append(Finding("spec.queue", f"unable to find queue {destination.name!r}"))
    owner = owning_job(group.metadata)
    if not (job and owner and (job.metadata.uid, job.spec.queue) == (owner.uid, destination.name)):
        faults += [*destination.refusals("PodGroup"), *denials]
    return Verdict(faults, [*estimate_warnings(group.metadata)])
