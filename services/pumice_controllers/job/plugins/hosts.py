"""The names by which a job's pods reach each other."""

from typing import NamedTuple

from pumice.api import keys
from pumice_controllers.job.ledger import Slot
from pumice_controllers.job.views import JobView


class Host(NamedTuple):
    name: str
    subdomain: str

    def __str__(self) -> str:
        return f"{self.name}.{self.subdomain}"


def host_of(job: JobView, slot: Slot) -> Host:
    spec = job.tasks[slot.task].template.get("spec") or {}
    return Host(str(spec.get("hostname") or job.pod_name(slot)), str(spec.get("subdomain") or job.metadata.name))


def hosts_by_index(job: JobView, task: str) -> list[Host]:
    """Empty for a task that the job does not have."""
    return [host_of(job, Slot(task, replica)) for replica in range(replicas_of(job, task))]


def distinct_hosts(job: JobView, task: str) -> list[Host]:
    """A template that fixes the host name gives just one."""
    return list(dict.fromkeys(hosts_by_index(job, task)))


def replicas_of(job: JobView, task: str) -> int:
    return job.tasks[task].replicas if task in job.tasks else 0


def pod_selector(job: JobView) -> dict[str, str]:
    return {keys.JOB_NAME: job.metadata.name, keys.JOB_NAMESPACE: job.metadata.namespace}
