"""The rules for a new Job."""

import re

from pumice.api.fields import DNS_SUBDOMAIN
from pumice.api.job import Job, JobSpec, TaskSpec
from pumice.api.job_defaults import with_defaults
from pumice.api.meta import ObjectMeta
from pumice.api.objects import JsonObject
from pumice.api.queue import Queue
from pumice_admission.rules.dependencies import dependency_faults, dependency_warnings
from pumice_admission.rules.intent import intent_warnings
from pumice_admission.rules.limits import size_faults
from pumice_admission.rules.plugins import plugin_faults, plugin_warnings
from pumice_admission.rules.policies import duration_faults, policy_faults, policy_warnings
from pumice_admission.rules.run_time import estimate_warnings, run_time_faults
from pumice_admission.rules.submission import Destination, topology_faults
from pumice_admission.rules.template import template_faults
from pumice_admission.rules.verdict import Finding, Findings, Verdict, read

# Job and pod names become label values and host names.
_LONGEST_NAME = 63
_LONGEST_OBJECT_NAME = 253
_LABEL_VALUE = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?")
_GENERATED_SUFFIX = "xxxxx"


def default_job(raw: JsonObject, scheduler_name: str) -> JsonObject:
    spec = raw.get("spec", {})
    return raw | {"spec": with_defaults(spec, scheduler_name)} if isinstance(spec, dict) else raw


def read_job(raw: JsonObject, scheduler_name: str) -> Job:
    """The job with its defaults, whether or not the mutating webhook has run."""
    return read(Job, default_job(raw, scheduler_name))


def validate_job(job: Job, destination: Destination) -> Verdict:
    if too_large := list(size_faults(job.spec)):
        return Verdict(too_large)
    faults = [*spec_faults(job), *run_time_faults(job.metadata), *destination.refusals("job")]
    if destination.queue is None:
        faults.append(Finding("spec.queue", f"unable to find job queue {destination.name!r}"))
    return Verdict(faults, list(job_warnings(job, destination.queue)))


def scale_faults(job: Job) -> Findings:
    """The faults that a change of replicas or of a minimum can bring."""
    for position, task in enumerate(job.spec.tasks):
        path = f"spec.tasks[{position}]"
        yield from _count_faults(task, path)
        yield from _partition_faults(task, path)
        last_pod = f"{name_of(job.metadata)}-{task.name}-{max(task.replicas - 1, 0)}"
        if fault := name_fault(last_pod):
            yield Finding(f"{path}.name", f"create pod with name {last_pod} validate failed: {fault}")
    if job.spec.min_available < 0:
        yield Finding("spec.minAvailable", "job 'minAvailable' must be >= 0")


def gang_faults(spec: JobSpec, verb: str) -> Findings:
    """Clients expect the verb "should" of a new job and "must" of an update."""
    if spec.min_available > (total := sum(task.replicas for task in spec.tasks)):
        yield Finding(
            "spec.minAvailable",
            f"job 'minAvailable' {verb} not be greater than total replicas in tasks ({spec.min_available} > {total})",
        )


def job_warnings(job: Job, queue: Queue | None) -> Findings:
    spec = job.spec
    yield from intent_warnings(job, queue)
    yield from estimate_warnings(job.metadata)
    if spec.min_success and spec.min_success > (total := sum(task.replicas for task in spec.tasks)):
        yield Finding("spec.minSuccess", f"the job can never complete: it needs {spec.min_success} of {total} pods")
    yield from dependency_warnings(spec)
    yield from plugin_warnings(spec, name_of(job.metadata))
    yield from policy_warnings(spec.policies, "spec.policies")
    for position, task in enumerate(spec.tasks):
        yield from policy_warnings(task.policies, f"spec.tasks[{position}].policies")


def spec_faults(job: Job) -> Findings:
    spec, name = job.spec, name_of(job.metadata)
    if fault := name_fault(name):
        yield Finding("metadata.name", f"create job with name {name} validate failed: {fault}")
    if not spec.tasks:
        yield Finding("spec.tasks", "No task specified in job spec")
    yield from _task_faults(spec)
    yield from scale_faults(job)
    yield from gang_faults(spec, "should")
    yield from dependency_faults(spec)
    yield from policy_faults(spec.policies, "spec.policies")
    yield from plugin_faults(spec, name)
    yield from _volume_faults(spec)
    yield from topology_faults(spec.network_topology, "spec")
    yield from duration_faults(spec.running_estimate, "spec.runningEstimate")


def _task_faults(spec: JobSpec) -> Findings:
    names: set[str] = set()
    for position, task in enumerate(spec.tasks):
        path = f"spec.tasks[{position}]"
        if task.name in names:
            yield Finding(f"{path}.name", f"duplicated task name {task.name}")
        names.add(task.name)
        yield from policy_faults(task.policies, f"{path}.policies")
        yield from template_faults(task, path)


def _count_faults(task: TaskSpec, path: str) -> Findings:
    minimum = task.min_available or 0
    if task.replicas < 0:
        yield Finding(f"{path}.replicas", "'replicas' must be >= 0")
    if minimum < 0:
        yield Finding(f"{path}.minAvailable", "'minAvailable' must be >= 0")
    elif minimum > max(task.replicas, 0):
        yield Finding(
            f"{path}.minAvailable",
            f"'minAvailable' is greater than 'replicas' in task {task.name} ({minimum} > {task.replicas}); "
            "'minAvailable' must be <= 'replicas' in task",
        )


def _partition_faults(task: TaskSpec, task_path: str) -> Findings:
    if (policy := task.partition_policy) is None:
        return
    path, size = f"{task_path}.partitionPolicy", policy.partition_size
    if policy.total_partitions <= 0:
        yield Finding(f"{path}.totalPartitions", "'TotalPartitions' must be greater than 0")
    if size <= 0:
        yield Finding(f"{path}.partitionSize", "'PartitionSize' must be greater than 0")
    if size > 0 and policy.total_partitions > 0 and task.replicas != policy.total_partitions * size:
        yield Finding(
            f"{task_path}.replicas",
            "'Replicas' are not equal to TotalPartitions*PartitionSize "
            f"({task.replicas} is not {policy.total_partitions}*{size})",
        )
    if size > 0 and policy.min_partitions > 0 and task.min_available != policy.min_partitions * size:
        yield Finding(
            f"{task_path}.minAvailable",
            "'MinAvailable' is not equal to MinPartitions*PartitionSize "
            f"({task.min_available} is not {policy.min_partitions}*{size})",
        )
    yield from topology_faults(policy.network_topology, path)


def _volume_faults(spec: JobSpec) -> Findings:
    mounted: set[str] = set()
    for position, volume in enumerate(spec.volumes):
        path, name = f"spec.volumes[{position}]", volume.volume_claim_name
        if not volume.mount_path:
            yield Finding(f"{path}.mountPath", "mountPath is required")
        elif volume.mount_path in mounted:
            yield Finding(f"{path}.mountPath", f"duplicated mountPath: {volume.mount_path}")
        mounted.add(volume.mount_path)
        if not name and volume.volume_claim is None:
            yield Finding(path, "either VolumeClaim or VolumeClaimName must be specified")
        elif name and volume.volume_claim is not None:
            yield Finding(
                path,
                "conflict: If you want to use an existing PVC, give only volumeClaimName; "
                "to have one created, give only volumeClaim",
            )
        elif name and not re.fullmatch(DNS_SUBDOMAIN, name):
            yield Finding(f"{path}.volumeClaimName", f"invalid VolumeClaimName {name!r}: it is not a DNS subdomain")


def name_of(metadata: ObjectMeta) -> str:
    """The name, or one as long as the API server will generate."""
    generated = metadata.generate_name[: _LONGEST_NAME - len(_GENERATED_SUFFIX)] + _GENERATED_SUFFIX
    return metadata.name[:_LONGEST_OBJECT_NAME] or generated


def name_fault(name: str) -> str | None:
    if len(name) > _LONGEST_NAME:
        return f"it has {len(name)} characters, and must be no more than {_LONGEST_NAME} characters"
    if not _LABEL_VALUE.fullmatch(name):
        return "it may have only letters, digits, '-', '_' and '.', and must start and end with a letter or digit"
    return None
