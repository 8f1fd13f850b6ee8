"""Completes a History when its run has ended."""

from collections import defaultdict

from pumice.api.objects import Key
from pumice_scheduler.engine.resources import Tally, add
from pumice_simulator import records
from pumice_simulator.cluster.notes import MALFORMED
from pumice_simulator.controllers.vcjobs import JobController
from pumice_simulator.history import JobRecord, PodRecord
from pumice_simulator.recorder import Recorder


def complete(recorder: Recorder, jobs: JobController) -> None:
    _add_pods_never_made(recorder, jobs)
    pods: defaultdict[JobRecord | None, list[PodRecord]] = defaultdict(list)
    for pod in recorder.pods.values():
        pods[pod.job].append(pod)
    for job in recorder.history.jobs:
        if job.ended is None:
            job.reason = recorder.waits.get(job) or job.reason
        if not job.requests:  # minResources is optional
            total: Tally = {}
            for pod in pods[job][: max(1, job.min_available)]:
                add(total, pod.requests)
            job.requests = total


def _add_pods_never_made(recorder: Recorder, jobs: JobController) -> None:
    """A vcjob gets its pods only once it is admitted. Users look for them all the same, as pods without a node."""
    for key, job in recorder.jobs.items():
        if job.phase == "Completed":
            continue
        for raw in jobs.pods_wanted(key):
            if Key.of(raw) in recorder.pods:
                continue
            try:
                pod = records.of_pod(raw, job, job.arrived)
            except MALFORMED:
                continue  # the job's reason says what is wrong with its template
            pod.ended, pod.outcome = job.ended, "" if job.ended is None else "Deleted"
            recorder.pods[pod.key] = pod
            recorder.history.pods.append(pod)
