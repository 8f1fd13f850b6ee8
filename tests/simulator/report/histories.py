"""Builds Histories by hand."""

import random

from pumice.api.objects import Key
from pumice_simulator.history import EvictionRecord, History, JobRecord, NodeRecord, PodRecord
from pumice_simulator.report.figures import compare

GPU = "nvidia.com/gpu"


class Story:
    """One node, from time 0."""

    def __init__(self, end=100, gpus=8, weights=None, deserved=None, promises=None):
        self.promises = promises
        self.history = History(0, end, [NodeRecord("node", {GPU: gpus, "cpu": 8000}, 0)], weights or {}, deserved or {})

    def job(self, name, arrived=0, started=None, ended=None, *, queue="default", gpus=1, pods=1, outcome="Succeeded"):
        done = ended is not None and outcome == "Succeeded"
        job = JobRecord(Key("default", name), "Job", queue, pods, {GPU: gpus * pods}, arrived, started)
        job.ended, job.phase = (ended, "Completed") if done else (None, "Pending" if started is None else "Running")
        self.history.jobs.append(job)
        for index in range(pods):
            self.pod(job, arrived, started, ended, gpus=gpus, index=index, outcome=outcome)
        return job

    def pod(self, job, created, started=None, ended=None, *, gpus=1, index=0, outcome="Succeeded"):
        key, node = Key("default", f"{job.key.name}-{index}"), None if started is None else "node"
        pod = PodRecord(key, job, {GPU: gpus}, {}, created, node, started, ended, "" if ended is None else outcome)
        self.history.pods.append(pod)
        return pod

    def evict(self, job, at, beneficiary=None, index=0):
        pod = [pod for pod in self.history.pods if pod.job is job][index]
        pod.outcome = "Evicted"
        self.history.evictions.append(EvictionRecord(at, pod, beneficiary, "reclaim", ""))

    def run(self):
        return compare({"one": self.history}, self.promises).runs[0]


def random_story(seed, jobs):
    """The node has room for all at once. A tenth of the jobs never start, and a tenth are evicted."""
    rng = random.Random(seed)
    story = Story(end=4000, gpus=8 * jobs)
    for number in range(jobs):
        arrived, fate = rng.randrange(1000), rng.random()
        started = arrived + rng.randrange(1000)
        ended = started + rng.randrange(1, 1000)
        shape = {"queue": f"queue-{rng.randrange(20)}", "gpus": rng.randint(1, 4), "pods": rng.randint(1, 2)}
        if fate < 0.1:
            story.job(f"job-{number}", arrived, **shape)
        elif fate < 0.2:
            job = story.job(f"job-{number}", arrived, started, ended, outcome="Evicted", **shape)
            story.history.evictions.append(EvictionRecord(ended, story.history.pods[-1], None, "reclaim", ""))
            story.pod(job, ended, ended + rng.randrange(500))
        else:
            story.job(f"job-{number}", arrived, started, ended, **shape)
    return story
