"""Bring a job's ledger up to date with its pods, and count them."""

from collections import Counter
from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace

from pumice_controllers.job.ledger import Ledger, Slot
from pumice_controllers.job.views import JobPod, JobView, PodPhase


@dataclass(frozen=True, slots=True)
class Pods:
    """What is known of one job's pods."""

    present: Mapping[Slot, JobPod] = field(default_factory=dict)
    departed: Mapping[Slot, JobPod] = field(default_factory=dict)
    """The last sight of pods that went since the status was written. Their end would otherwise go unnoticed."""
    creating: Set[Slot] = frozenset()
    """A create was sent, and the pod has not been seen yet."""


@dataclass(frozen=True, slots=True)
class News:
    """What has happened that the stored ledger does not know."""

    finished: list[JobPod]
    lost: dict[Slot, JobPod | None]
    """Pods that went before they finished, with their last sight if there was one."""


def take_census(job: JobView, stored: Ledger, pods: Pods) -> tuple[Ledger, News]:
    version = stored.first_version(job.status.version)
    unwanted = {slot for slot, pod in pods.present.items() if pod.out_of_sync or not job.has(slot)}
    disowned = stored.deleting | unwanted | {slot for slot, pod in pods.departed.items() if pod.out_of_sync}

    def kept(slots: Set[Slot]) -> frozenset[Slot]:
        return frozenset(filter(job.has, slots - disowned))

    succeeded, failed = kept(stored.succeeded), kept(stored.failed)
    settled = disowned | succeeded | failed
    sighted = {**pods.present, **pods.departed}
    open_pods = {slot: pod for slot, pod in sighted.items() if slot not in settled and job.has(slot)}

    ended = [pod for pod in open_pods.values() if pod.finished]
    succeeded |= {pod.slot for pod in ended if pod.phase == PodPhase.SUCCEEDED}
    failed |= {pod.slot for pod in ended if pod.phase == PodPhase.FAILED}

    created = kept(stored.created) | {slot for slot, pod in open_pods.items() if pod.version >= version}
    lost = created - succeeded - failed - pods.present.keys()
    ledger = replace(
        stored,
        created=(created - lost) | succeeded | failed,
        succeeded=succeeded,
        failed=failed,
        deleting=frozenset(slot for slot in disowned if slot in pods.present or slot in pods.creating),
    )
    # Pods of an earlier version are recorded if they finished, but they raise no event.
    return ledger, News([pod for pod in ended if pod.version >= version], {s: pods.departed.get(s) for s in lost})


@dataclass(frozen=True, slots=True)
class Counts:
    by_task: Mapping[tuple[str, str], int] = field(default_factory=dict)
    """Pods by task and pod phase. A finished pod counts even after it is deleted."""
    terminating: int = 0
    displaced: int = 0
    """Preempted pods that have no successor yet, which takes long if the group has to be admitted again."""

    def of(self, phase: PodPhase) -> int:
        return sum(count for (_, counted), count in self.by_task.items() if counted == phase)


def count_pods(ledger: Ledger, staying: Mapping[Slot, JobPod], pods: Pods) -> Counts:
    """`staying` are the unfinished pods that the job keeps. Any other unfinished pod is on its way out."""
    by_task = Counter((slot.task, pod.phase) for slot, pod in staying.items())
    by_task.update((slot.task, PodPhase.SUCCEEDED.value) for slot in ledger.succeeded)
    by_task.update((slot.task, PodPhase.FAILED.value) for slot in ledger.failed)
    return Counts(
        by_task,
        terminating=len(pods.present.keys() - staying.keys() - ledger.finished),
        displaced=sum(slot not in pods.present and slot not in ledger.failed for slot in ledger.preempted),
    )
