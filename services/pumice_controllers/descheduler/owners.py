"""What the owner of a pod makes of its eviction."""

from collections.abc import Iterator
from typing import NamedTuple

from pumice.api.eviction import DISRUPTION_TARGET
from pumice.api.job import JobAction, JobEvent, JobPhase, LifecyclePolicy
from pumice.api.objects import JsonObject
from pumice_controllers.job.ledger import Slot
from pumice_controllers.job.policies import Incident, matching_policy
from pumice_controllers.job.views import JobView

VCJOB, BATCH_JOB = "Job.batch.volcano.sh", "Job.batch"
ALWAYS_REPLACING = frozenset(("ReplicaSet.apps", "StatefulSet.apps", "ReplicationController"))
"""Of other kinds nothing is known: an operator may well fail its job when a pod goes."""


class VcJob(NamedTuple):
    uid: str
    running: bool
    fragile_tasks: frozenset[str]
    """Those in which the loss of a pod ends the job or restarts other pods."""


def vcjob_view(raw: JsonObject) -> VcJob:
    job = JobView.of(raw)
    fragile = frozenset(
        task for task in job.tasks if not all(_is_harmless(job, task, each) for each in _set_off(job, task))
    )
    return VcJob(job.uid, job.phase == JobPhase.RUNNING and not job.metadata.deletion_timestamp, fragile)


def _set_off(job: JobView, task: str) -> Iterator[LifecyclePolicy]:
    """An evicted pod fails on its way out, with any exit code. That counts unless a policy is about evictions."""
    slot = Slot(task, 0)
    if policy := matching_policy(job, Incident(JobEvent.POD_EVICTED, slot, 0)):
        yield policy
        return
    if policy := matching_policy(job, Incident(JobEvent.POD_FAILED, slot, 0)):
        yield policy
    yield from (each for each in (*job.tasks[task].policies, *job.spec.policies) if each.exit_code)


def _is_harmless(job: JobView, task: str, policy: LifecyclePolicy) -> bool:
    match policy.action:
        case JobAction.RESTART_POD | JobAction.RESUME_JOB:
            return True
        case JobAction.RESTART_TASK | JobAction.RESTART_PARTITION:
            return job.tasks[task].replicas == 1
        case JobAction.RESTART_JOB:
            return job.replicas == 1
    return False


class BatchJob(NamedTuple):
    uid: str
    losses: int | None
    """How many evictions it can take and still have a retry left. None for any number."""


def batch_job_view(raw: JsonObject) -> BatchJob:
    spec, status, uid = raw["spec"], raw.get("status") or {}, raw["metadata"]["uid"]
    if rules := (spec.get("podFailurePolicy") or {}).get("rules"):
        # Only the first rule is sure to be asked.
        about_disruption = any(each.get("type") == DISRUPTION_TARGET for each in rules[0].get("onPodConditions") or ())
        return BatchJob(uid, None if about_disruption and rules[0].get("action") == "Ignore" else 0)
    failed = status.get("failed", 0) + len((status.get("uncountedTerminatedPods") or {}).get("failed") or ())
    return BatchJob(uid, max(0, spec.get("backoffLimitPerIndex", spec.get("backoffLimit", 6)) - failed - 1))
