"""The PodGroup that a job asks for."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping

from pumice.api import keys
from pumice.api.full_size import FULL_SIZE, format_full_size
from pumice.api.job import TaskSpec
from pumice.api.kinds import POD_GROUP
from pumice.api.objects import JsonObject
from pumice.api.podgroup import PodGroupSpec, SubGroupPolicy
from pumice.api.resources import format_resources
from pumice.api.selectors import LabelSelector, Requirement
from pumice_controllers.job.census import Pods
from pumice_controllers.job.ledger import Ledger, Slot
from pumice_controllers.job.views import JobView
from pumice_controllers.patches import group_spec_json
from pumice_controllers.views import GROUP_JOB_VERSION

# A second copy of the whole job, which means nothing on a PodGroup.
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_NOT_COPIED = (_LAST_APPLIED, keys.RUNNING_ESTIMATE, FULL_SIZE)


def group_name(job: JobView) -> str:
    return f"{job.metadata.name}-{job.uid}"


def retired_slots(ledger: Ledger, pods: Pods) -> frozenset[Slot]:
    """Slots that will never again count towards the gang. A succeeded pod counts for as long as it exists."""
    return ledger.failed | (ledger.succeeded - pods.present.keys())


def group_spec(job: JobView, priorities: Mapping[str, int], retired: Collection[Slot] = ()) -> PodGroupSpec:
    """`priorities` are the values of PriorityClasses by name. The minimums shrink by the `retired` slots."""
    out = Counter(slot.task for slot in retired)
    gang = max(job.spec.min_available - len(retired), 0)
    minimums = {task: max(minimum - out[task], 0) for task, minimum in job.task_minimums.items()}
    by_priority = sorted(job.spec.tasks, key=lambda task: -priorities.get(priority_class_of(task), 0))
    members = _gang_members(gang, {task.name: task.replicas - out[task.name] for task in by_priority}, minimums)

    needed: Counter[str] = Counter()
    for task, count in members.items():
        if count:
            needed.update({resource: amount * count for resource, amount in job.usage[task].items()})
    return PodGroupSpec(
        min_member=gang,
        min_task_member=minimums,
        min_resources={**format_resources(needed)},
        queue=job.spec.queue,
        priority_class_name=job.spec.priority_class_name,
        network_topology=job.spec.network_topology,
        sub_group_policy=tuple(policy for task in job.spec.tasks for policy in _sub_groups(task, retired)),
    )


def group_manifest(job: JobView, spec: PodGroupSpec, version: int, estimate: str | None = None) -> JsonObject:
    annotations = {name: value for name, value in job.metadata.annotations.items() if name not in _NOT_COPIED}
    if estimate:
        annotations[keys.RUNNING_ESTIMATE] = estimate
    if size := full_size(job):
        annotations[FULL_SIZE] = size
    metadata = {
        "name": group_name(job),
        "namespace": job.metadata.namespace,
        "labels": job.metadata.labels,
        "annotations": annotations | {GROUP_JOB_VERSION: str(version)},
        "ownerReferences": [job.owner_reference()],
    }
    return {
        "apiVersion": POD_GROUP.api_version,
        "kind": POD_GROUP.kind,
        "metadata": metadata,
        "spec": group_spec_json(spec),
    }


def full_size(job: JobView) -> str | None:
    """For a job that may start in a network domain before all its pods exist."""
    if job.spec.network_topology is None or job.spec.min_available >= job.replicas:
        return None
    return format_full_size({task.name: (task.replicas, job.usage[task.name]) for task in job.spec.tasks})


def priority_class_of(task: TaskSpec) -> str:
    spec = task.template.get("spec")
    return str(spec.get("priorityClassName") or "") if isinstance(spec, dict) else ""


def _gang_members(gang: int, replicas: Mapping[str, int], minimums: Mapping[str, int]) -> dict[str, int]:
    """How many pods of each task make up the smallest gang. `replicas` has the tasks by falling priority."""
    members = dict(minimums) if gang >= sum(minimums.values()) else dict.fromkeys(minimums, 0)
    room = gang - sum(members.values())
    for task, available in replicas.items():
        more = max(min(room, available - members[task]), 0)
        members[task] += more
        room -= more
    return members


def _sub_groups(task: TaskSpec, retired: Collection[Slot]) -> Iterator[SubGroupPolicy]:
    """A pod takes the first policy that selects it, so those for partitions that have shrunk come first."""
    if (partitions := task.partition_policy) is None:
        return
    size = partitions.partition_size or 1
    lost = Counter(slot.replica // size for slot in retired if slot.task == task.name)
    shrunk: defaultdict[int, list[str]] = defaultdict(list)
    for partition in sorted(lost):
        shrunk[size - lost[partition]].append(str(partition))

    def policy(name: str, pods: int, minimum: int, *expressions: Requirement) -> SubGroupPolicy:
        return SubGroupPolicy(
            name=name,
            label_selector=LabelSelector(match_labels={keys.TASK_SPEC: task.name}, match_expressions=expressions),
            match_label_keys=(keys.PARTITION_ID,),
            sub_group_size=pods,
            min_sub_groups=minimum,
            network_topology=partitions.network_topology,
        )

    for left in sorted(shrunk.keys() - {0}):
        among = Requirement(key=keys.PARTITION_ID, operator="In", values=tuple(shrunk[left]))
        yield policy(f"{task.name}.{left}-left", left, 0, among)
    yield policy(task.name, size, max(partitions.min_partitions - len(lost), 0))
