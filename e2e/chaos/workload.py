"""Keeps work flowing, and knows what each piece of it waits for."""

import asyncio
import itertools
import random
import time
from collections import Counter
from typing import NamedTuple

from e2e.chaos import checks
from e2e.chaos.plans import PLANS
from e2e.chaos.waiting import until
from e2e.job_model import pod_name, prediction
from pumice_sandbox.tasks import in_background

PREFIX = "soak-"

# Together they ask for about twice the GPUs that there are.
_AT_ONCE = 16
# On average, so that what an outage held up is made up for. This sets how much of the machine a soak takes.
_SECONDS_BETWEEN_SUBMISSIONS = 2.0


class Step(NamedTuple):
    name: str
    what: str
    view: object
    wanted: object

    def __str__(self):
        return f"{self.name} waits for {self.what}: wanted {self.wanted}, and sees {self.view()}"


class Workload:
    def __init__(self, user, history, rng):
        self.user, self.history = user, history
        self.submitting = True
        self.ended = Counter()
        """By plan."""
        self.steps = 0
        self.allowed = {}
        """How often a pod may be created, by name, where that is not once."""
        self.awaited = {}
        self._rng = rng

    async def run(self):
        """Returns when submitting has been switched off and all work has ended."""
        deck = [plan for plan, share in PLANS.items() for _ in range(share)]
        self._rng.shuffle(deck)
        # Even a short run sees every plan.
        plans, room = itertools.chain(PLANS, itertools.cycle(deck)), asyncio.Semaphore(_AT_ONCE)

        async def follow(plan, name, rng):
            await plan(self, name, rng)
            self.ended[plan.__name__] += 1
            room.release()

        started = time.monotonic()
        async with asyncio.TaskGroup() as running:
            for number, plan in enumerate(plans):
                await room.acquire()
                if not self.submitting and number >= len(PLANS):
                    break
                running.create_task(follow(plan, f"{PREFIX}{number}", random.Random(self._rng.random())))
                await asyncio.sleep(started + (number - _AT_ONCE) * _SECONDS_BETWEEN_SUBMISSIONS - time.monotonic())

    async def variety(self):
        """Return when every plan has been done once more."""
        before = self.ended.copy()
        await until(lambda: len(self.ended - before) == len(PLANS))

    async def step(self, name, what, view, wanted=True):
        """Wait until `view()` gives what is wanted."""
        self.awaited[name] = Step(name, what, view, wanted)
        await until(lambda: view() == wanted)
        del self.awaited[name]
        self.steps += 1

    async def stored(self, kind, name, view, wanted):
        """The same for the status of a kind that no observer follows."""
        status = {}

        async def poll():
            nonlocal status
            while True:
                status = (await self.user.get(kind, name)).get("status", {})
                await asyncio.sleep(1)

        async with in_background(poll()):
            await self.step(name, f"the status of its {kind.kind}", lambda: view(status), wanted)

    async def end_of(self, name, planned):
        def phase():
            checks.require(checks.wrong_end(name, self.history.phase(name), planned))
            return self.history.phase(name)

        await self.step(name, "its end", phase, planned)

    def allow(self, model):
        """Call this before the real job meets what the model has met."""
        self.allowed |= {pod_name(model, slot): count for slot, count in model.created.items() if count > 1}

    async def rest_of(self, model):
        def view():
            checks.require(checks.wrong_end(model.name, self.history.phase(model.name), model.phase))
            return self.history.view(model)

        await self.step(model.name, "what its model says", view, prediction(model))
