"""Everything that has happened to pods and jobs, as the observer has seen it."""

from collections import Counter
from dataclasses import dataclass, field

from e2e.job_model import pod_name
from pumice.api import keys
from pumice.api.resources import parse_resources

GANG_SIZE = "pumice.io/chaos-gang-size"
"""On every pod of the soak, so that no check has to believe a PodGroup that the product wrote."""


@dataclass(frozen=True)
class Pod:
    name: str
    uid: str = ""
    gang: str = ""
    gang_size: int = 1
    requests: dict = field(default_factory=dict)
    node: str = ""
    phase: str = "Pending"
    deleting: bool = False
    gone: bool = False
    finished: bool = False
    """It came to its own end, and not by being deleted."""
    born: int = 0
    """The revision of the cluster at which it was created."""

    @property
    def occupies(self):
        return bool(self.node) and not self.gone and self.phase not in ("Succeeded", "Failed")


@dataclass(frozen=True)
class Job:
    uid: str
    revision: int
    status: dict
    deleted: bool

    @property
    def phase(self):
        return self.status.get("state", {}).get("phase")


class History:
    def __init__(self):
        self.pods, self.jobs = {}, {}
        """The latest of each name, also when it has gone."""
        self.present = {}
        """The pods that exist, by name."""
        self.pods_created, self.jobs_created = Counter(), Counter()

    def note_pod(self, raw, *, gone):
        metadata, spec, phase = raw["metadata"], raw["spec"], raw["status"]["phase"]
        name, annotations = metadata["name"], metadata["annotations"]
        before, deleting = self.pods.get(name), "deletionTimestamp" in metadata
        if before is None or before.uid != metadata["uid"]:
            before = Pod(name, born=int(metadata["resourceVersion"]))
            self.pods_created[name] += 1
        pod = self.pods[name] = self.present[name] = Pod(
            name,
            metadata["uid"],
            annotations.get(keys.GROUP_NAME, name),
            int(annotations[GANG_SIZE]),
            parse_resources(spec["containers"][0]["resources"]["requests"]),
            spec.get("nodeName", ""),
            phase,
            deleting,
            gone,
            before.finished or (phase in ("Succeeded", "Failed") and not deleting),
            before.born,
        )
        if gone:
            del self.present[name]
        return pod

    def note_job(self, raw, *, gone):
        metadata = raw["metadata"]
        name, before = metadata["name"], self.jobs.get(metadata["name"])
        if before is None or before.uid != metadata["uid"]:
            self.jobs_created[name] += 1
        deleted = gone or "deletionTimestamp" in metadata
        self.jobs[name] = Job(metadata["uid"], int(metadata["resourceVersion"]), raw.get("status", {}), deleted)

    def phase(self, job_name):
        return self.jobs[job_name].phase if job_name in self.jobs else None

    def view(self, model):
        """To be compared with the model's `prediction`."""
        names = {slot: pod_name(model, slot) for slot in model.slots}
        pods = {slot: self.present[name] for slot, name in names.items() if name in self.present}
        job = self.jobs.get(model.name)
        # Pods and jobs come by two watches. A status from before a pod was created says nothing about that pod.
        status = job.status if job and all(job.revision > pod.born for pod in pods.values()) else {}
        return {
            "phase": status.get("state", {}).get("phase"),
            **{count: status.get(count, 0) for count in ("retryCount", "running", "succeeded", "failed")},
            "alive": [slot for slot, pod in pods.items() if pod.deleting or not pod.finished],
            "started": [slot for slot, pod in pods.items() if pod.phase == "Running" and not pod.deleting],
            "created": {slot: self.pods_created[name] for slot, name in names.items()},
        }
