"""The first ledger of a job that another controller, such as Volcano's, has run so far.

All that such a controller leaves is the pods, and how many of each task it counted in the job's status.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from pumice.api.job import JobAction, JobEvent, TaskSpec
from pumice_controllers.job.census import Pods
from pumice_controllers.job.ledger import Ledger, Slot
from pumice_controllers.job.phases import WORKING
from pumice_controllers.job.policies import Incident, matching_policy
from pumice_controllers.job.views import JobPod, JobView, PodPhase, timeout_of


def adopted_ledger(job: JobView, pods: Pods) -> Ledger:
    """What the other controller would have stored. The census then finds what has happened since it stopped."""
    if job.phase not in WORKING or job.fault:
        return Ledger()
    sighted = {slot: pod for slot, pod in {**pods.present, **pods.departed}.items() if job.has(slot)}
    by_task: defaultdict[str, list[JobPod]] = defaultdict(list)
    for pod in sighted.values():
        by_task[pod.slot.task].append(pod)

    # Volcano deletes no pod for its version. One that a restart missed, or kept, is a member of the next attempt.
    earlier = [pod for pod in sighted.values() if pod.version < job.status.version and not pod.out_of_sync]
    settled = [pod for pod in earlier if pod.finished]
    succeeded: set[Slot] = set()
    evicted: set[Slot] = set()
    for task in job.spec.tasks:
        state = job.status.task_status_count.get(task.name)
        counted = state.phase if state else {}
        settled += _passed_over(job, by_task[task.name], counted)
        deleted_after_success, lost = _absentees(task, by_task[task.name], counted)
        succeeded |= deleted_after_success
        evicted |= lost
    return Ledger(
        created=frozenset(evicted),
        succeeded=frozenset(succeeded | {pod.slot for pod in settled if pod.phase == PodPhase.SUCCEEDED}),
        failed=frozenset(pod.slot for pod in settled if pod.phase == PodPhase.FAILED),
        deleting=frozenset(pod.slot for pod in earlier if pod.deleting) - succeeded,
        oldest_version=min((pod.version for pod in earlier if not (pod.finished or pod.deleting)), default=None),
    )


def _passed_over(job: JobView, pods: list[JobPod], counted: Mapping[str, int]) -> Iterator[JobPod]:
    """Finished pods that were counted, and that the job has lived with since. They must not restart or stop it now.

    Two kinds of policy are still owed: one whose timeout was running, and one without which the job would never end.
    """
    for phase, event in ((PodPhase.SUCCEEDED, JobEvent.TASK_COMPLETED), (PodPhase.FAILED, JobEvent.POD_FAILED)):
        ended = [pod for pod in pods if pod.finished and pod.phase == phase]
        ended.sort(key=lambda pod: (pod.ended_at or 0, pod.slot))
        for pod in ended[: max(counted.get(phase, 0), 0)]:
            policy = matching_policy(job, Incident(event, pod.slot, 0, pod.exit_code))
            if not (policy and (timeout_of(policy) or policy.action == JobAction.COMPLETE_JOB)):
                yield pod


def _absentees(task: TaskSpec, pods: list[JobPod], counted: Mapping[str, int]) -> tuple[set[Slot], set[Slot]]:
    """The slots whose pod has gone since the count: those that had succeeded, and those that were evicted.

    Counts name no pod, so where they leave a doubt a slot is in neither set, and simply gets a new pod.
    """
    empty = {Slot(task.name, replica) for replica in range(task.replicas)} - {pod.slot for pod in pods}
    going = {pod.slot for pod in pods if pod.deleting and pod.phase == PodPhase.SUCCEEDED}

    def uncovered(phase: PodPhase) -> int:
        return counted.get(phase, 0) - sum(pod.finished and pod.phase == phase for pod in pods)

    if uncovered(PodPhase.SUCCEEDED) == len(empty | going) > 0:
        return empty | going, set()
    finished_are_there = uncovered(PodPhase.SUCCEEDED) <= 0 and uncovered(PodPhase.FAILED) <= 0
    return set(), empty if finished_are_there and sum(counted.values()) == task.replicas else set()
