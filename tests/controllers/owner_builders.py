"""CronJobs, JobFlows and VolcanoJobs as their controllers see them, and their jobs."""

from pumice.api.objects import format_time
from pumice_controllers.job.views import JobView
from pumice_controllers.owners.source import read_source
from pumice_sandbox.builders import job, manifest, task

# On a whole hour.
EPOCH = 1_800_000_000


def make_source(kind, model, spec, status=None, *, name="o", **metadata):
    raw = manifest(kind, name, spec=spec, status=status or {})
    raw["metadata"] |= {"uid": "owner", "creationTimestamp": format_time(EPOCH), **metadata}
    return read_source(kind, model, raw)


def owned_job(name, phase="Running", *, at=0, deleting=False, annotations=None, message="", **status):
    """Created, and in this phase, since `at` seconds after the epoch."""
    raw = job(name, task("w", 2), annotations=annotations)
    since = format_time(EPOCH + at)
    raw["metadata"] |= {"uid": name, "creationTimestamp": since, "deletionTimestamp": since if deleting else None}
    state = {"phase": phase, "lastTransitionTime": since, "message": message}
    return JobView.of(raw | {"status": {"state": state, **status}})
