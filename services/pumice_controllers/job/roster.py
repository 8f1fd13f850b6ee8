"""The pods of each job, and the last sight of those that have gone."""

from pumice_controllers.job.census import Pods
from pumice_controllers.job.ledger import Slot
from pumice_controllers.job.views import JobPod


class Roster:
    """Keyed by the job's UID, so a job never sees the pods of an earlier one with its name."""

    def __init__(self) -> None:
        self._present: dict[str, dict[Slot, JobPod]] = {}
        self._departed: dict[str, dict[Slot, JobPod]] = {}

    def put(self, pod: JobPod) -> None:
        self._present.setdefault(pod.job_uid, {})[pod.slot] = pod

    def remove(self, pod: JobPod) -> None:
        pods = self._present.get(pod.job_uid, {})
        pods.pop(pod.slot, None)
        if not pods:
            self._present.pop(pod.job_uid, None)

    def note_departure(self, pod: JobPod) -> None:
        """The first note about a pod stands: it is the one that tells whether it had finished before its deletion."""
        departed = self._departed.setdefault(pod.job_uid, {})
        if pod.slot not in departed or departed[pod.slot].uid != pod.uid:
            departed[pod.slot] = pod

    def get(self, job_uid: str, slot: Slot) -> JobPod | None:
        return self._present.get(job_uid, {}).get(slot)

    def snapshot(self, job_uid: str, creating: set[Slot]) -> Pods:
        return Pods(dict(self._present.get(job_uid, {})), dict(self._departed.get(job_uid, {})), creating)

    def acknowledge(self, job_uid: str, snapshot: Pods) -> None:
        """Forget the departures of a snapshot, once the job's status has whatever they meant."""
        later = {s: pod for s, pod in self._departed.pop(job_uid, {}).items() if snapshot.departed.get(s) is not pod}
        if later:
            self._departed[job_uid] = later

    def forget_departures(self, job_uid: str) -> None:
        self._departed.pop(job_uid, None)
