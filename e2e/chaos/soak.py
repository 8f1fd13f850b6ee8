"""The course of a soak."""

import asyncio
import random
import time

from e2e.chaos import checks
from e2e.chaos.history import History
from e2e.chaos.referee import Referee
from e2e.chaos.replicas import ENDLESS_LEASE, RECOVERY_SECONDS
from e2e.chaos.storm import BRIEF, FAULTS, OF_SURROUNDINGS, Storm
from e2e.chaos.workload import PREFIX, Workload
from pumice.api import kinds

# A run at least this long spends its last part without ending a process, so that a leak has time to show.
SHORTEST_WITH_ENDURANCE = 400
_ENDURANCE_SHARE = 0.4
_ROUND_SECONDS, _BRIEF_ROUND_SECONDS, _LULL_SECONDS = 60, 15, 12
_MOST_ROUNDS_FOR_MISSES = 5
_WORK = (kinds.POD, kinds.JOB, kinds.POD_GROUP, kinds.COMMAND, kinds.CRON_JOB, kinds.JOB_FLOW, kinds.JOB_TEMPLATE)


class Soak:
    def __init__(self, stage, seed, seconds, journal):
        self.stage, self._seconds = stage, seconds
        self.workload = Workload(stage.user, History(), random.Random(f"work {seed}"))
        self.storm = Storm(stage, random.Random(f"faults {seed}"), journal)
        self.referee = Referee(stage, self.workload, self.storm)
        self.part = "starting"

    async def run(self):
        """Raises a group with `checks.Broken` in it at the first broken promise."""
        for observer in self.referee.observers:
            await observer.begin()
        support = [*self.stage.background_work(), *(each.run() for each in (self.referee, *self.referee.observers))]
        async with asyncio.TaskGroup() as tasks:
            supporting = [tasks.create_task(work) for work in support]
            async with self.storm.upheaval("the start"):
                await self.stage.open()
            flowing = tasks.create_task(self.workload.run())
            await self._rage()
            self.part, self.workload.submitting = "draining", False
            await flowing
            await self._judge_what_is_left()
            for task in supporting:
                task.cancel()

    async def _rage(self):
        enduring = self._seconds * _ENDURANCE_SHARE if self._seconds >= SHORTEST_WITH_ENDURANCE else 0
        self.part = "storm"
        await self._rounds(FAULTS, self._seconds - enduring)
        for _ in range(_MOST_ROUNDS_FOR_MISSES):
            await self.storm.round([name for name in FAULTS if not self.storm.hits[name]], 1)
        checks.require(checks.never_hit(FAULTS, self.storm.hits))
        if enduring:
            self.part = "endurance"
            async with self.storm.upheaval("an upgrade to long leases"):
                await asyncio.gather(*(each.roll(ENDLESS_LEASE) for each in self.stage.deployments.values()))
            warming_since = time.monotonic()
            await self.workload.variety()  # some code is loaded only when a job first needs it
            await self._rounds(OF_SURROUNDINGS, enduring - (time.monotonic() - warming_since))

    async def _rounds(self, names, seconds):
        """A full round often brings work to a halt, so the brief faults also get rounds in which it flows freely."""
        ends_at = time.monotonic() + seconds

        def left():
            return ends_at - time.monotonic()

        await self.storm.round(names, min(_ROUND_SECONDS, seconds / 3))
        while left() > _BRIEF_ROUND_SECONDS:
            await self.storm.round(BRIEF, _BRIEF_ROUND_SECONDS)
            await asyncio.sleep(min(_LULL_SECONDS, left()))
            if left() > _ROUND_SECONDS:  # faults outlast the time in which they begin
                await self.storm.round(names, min(_ROUND_SECONDS, left() / 2))

    async def _judge_what_is_left(self):
        self.part = "tidying"
        self.stage.restart_controller_manager()
        deadline = time.monotonic() + RECOVERY_SECONDS
        while leftovers := await self._leftovers():
            if time.monotonic() > deadline:
                checks.require(leftovers)
            await asyncio.sleep(1)
        for replica in self.stage.replicas:
            checks.require(checks.tracebacks(replica.name, replica.handle.log()))
            for life in replica.lives:
                endured = replica.lease is ENDLESS_LEASE and life is replica.lives[-1]
                checks.require(checks.growing_memory(life, must_tell=endured))

    async def _leftovers(self):
        found, resources = [], [kind.resource for kind in _WORK]
        for replica in self.stage.replicas:
            (code, report), metrics = await replica.handle.readyz(), await replica.handle.metrics()
            if code != 200 or report["faults"]:
                found.append(f"{replica.name} has not recovered: {report.get('faults', 'no answer')}")
            else:
                found += checks.leftovers(replica.name, metrics, report["caches"], prefix=PREFIX, kinds=resources)
        return found
