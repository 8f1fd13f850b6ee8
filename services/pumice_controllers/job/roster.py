"""The pods of each job, and the last sight of those that have gone."""

from collections import deque

from pumice.api.job import JobStatus
from pumice_controllers.job.census import Pods
from pumice_controllers.job.ledger import Slot
from pumice_controllers.job.views import JobPod

# All are conditional on one version of the job, so at most one of them was stored.
_MOST_DOUBTS = 32


class Roster:
    """Keyed by the job's UID, so a job never sees the pods of an earlier one with its name."""

    def __init__(self) -> None:
        self._present: dict[str, dict[Slot, JobPod]] = {}
        self._departed: dict[str, dict[Slot, JobPod]] = {}
        self._doubts: dict[str, deque[tuple[JobStatus, Pods]]] = {}

    def change(self, before: JobPod | None, after: JobPod | None, *, note_departure: bool = True) -> None:
        if before:
            pods = self._present.get(before.job_uid, {})
            pods.pop(before.slot, None)
            if not pods:
                self._present.pop(before.job_uid, None)
        if after:
            self._present.setdefault(after.job_uid, {})[after.slot] = after
        if note_departure and before and (after is None or (after.deleting and before.finished)):
            # The first note about a pod stands: only that one tells whether it had finished before it was deleted.
            departed = self._departed.setdefault(before.job_uid, {})
            if before.slot not in departed or departed[before.slot].uid != before.uid:
                departed[before.slot] = before

    def get(self, job_uid: str, slot: Slot) -> JobPod | None:
        return self._present.get(job_uid, {}).get(slot)

    def snapshot(self, job_uid: str, creating: set[Slot]) -> Pods:
        return Pods(dict(self._present.get(job_uid, {})), dict(self._departed.get(job_uid, {})), creating)

    def acknowledge(self, job_uid: str, snapshot: Pods) -> None:
        """Forget the departures of a snapshot, once the job's status has whatever they meant."""
        self._doubts.pop(job_uid, None)
        later = {s: pod for s, pod in self._departed.pop(job_uid, {}).items() if snapshot.departed.get(s) is not pod}
        if later:
            self._departed[job_uid] = later

    def doubt(self, job_uid: str, status: JobStatus, snapshot: Pods) -> None:
        """Note a status whose write failed, but may have been carried out."""
        if snapshot.departed:
            self._doubts.setdefault(job_uid, deque(maxlen=_MOST_DOUBTS)).append((status, snapshot))

    def resolve_doubts(self, job_uid: str, stored: JobStatus) -> None:
        """If such a status was stored after all, its departures must not raise their events again."""
        for status, snapshot in self._doubts.get(job_uid, ()):
            if status == stored:
                self.acknowledge(job_uid, snapshot)
                return

    def forget_departures(self, job_uid: str) -> None:
        self._doubts.pop(job_uid, None)
        self._departed.pop(job_uid, None)
