"""Applies the checks to everything that the observers see."""

import asyncio
import time

from e2e.chaos import checks
from e2e.chaos.observer import Observer
from e2e.chaos.stage import NODES
from pumice.api.kinds import JOB, POD
from pumice.api.objects import format_micro_time
from pumice.api.resources import parse_resources

_TICK_SECONDS = 0.5
_ALLOCATABLE = {each["metadata"]["name"]: parse_resources(each["status"]["allocatable"]) for each in NODES}


class Referee:
    def __init__(self, stage, workload, storm):
        self.observers = Observer(stage.client, POD, self._pod_changed), Observer(stage.client, JOB, self._job_changed)
        self.calm_seconds = 0.0
        """Counted in ticks, so it slows down when the machine is overloaded."""
        self.longest_partly_bound = 0.0
        self.changes = []
        self._replicas = stage.replicas
        self._workload, self._history, self._storm = workload, workload.history, storm

    async def run(self):
        partly_bound_since, steps, last_progress = {}, 0, 0.0
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            if not self._storm.in_force and all(replica.up for replica in self._replicas):
                self.calm_seconds += _TICK_SECONDS
            now, alive = self.calm_seconds, {pod.gang for pod in self._history.present.values()}
            gangs = checks.partly_bound_gangs(pod for pod in self._history.pods.values() if pod.gang in alive)
            partly_bound_since = {gang: partly_bound_since.get(gang, now) for gang in gangs}
            longest = now - min(partly_bound_since.values(), default=now)
            self.longest_partly_bound = max(self.longest_partly_bound, longest)
            checks.require(checks.unmended(partly_bound_since, now))
            if steps != self._workload.steps:
                steps, last_progress = self._workload.steps, now
            checks.require(checks.stalled(self._workload.awaited.values(), last_progress, now))

    def _pod_changed(self, raw, *, gone):
        history = self._history
        pod = history.note_pod(raw, gone=gone)
        self._note(pod)
        allowed = self._workload.allowed.get(pod.name, 1)
        checks.require(checks.created_too_often(f"pod {pod.name}", history.pods_created[pod.name], allowed))
        if pod.occupies:
            checks.require(checks.overbooked(pod.node, _ALLOCATABLE[pod.node], history.present.values()))

    def _job_changed(self, raw, *, gone):
        name = raw["metadata"]["name"]
        self._history.note_job(raw, gone=gone)
        self._note(f"{name} {self._history.jobs[name]}")
        checks.require(checks.created_too_often(f"job {name}", self._history.jobs_created[name], 1))

    def _note(self, change):
        self.changes.append(f"{format_micro_time(time.time())} {change}")
