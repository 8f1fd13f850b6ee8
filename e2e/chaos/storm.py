"""Which faults there are, and when they strike."""

import asyncio
import random
import signal
from collections import Counter
from contextlib import asynccontextmanager
from functools import partial

from e2e.chaos import checks, cluster_faults, network_faults, process_faults
from e2e.chaos.network_faults import binds, pod_creations, spoil_requests
from e2e.chaos.replicas import RECOVERY_SECONDS
from e2e.support import faults
from pumice.api import kinds


def _of_an_elected(service):
    end = partial(process_faults.end_replica, service)
    return {
        f"{service}: leader killed": partial(process_faults.kill_leader_within_a_gang, service),
        f"{service}: standby killed": partial(end, signal.SIGKILL, leader=False),
        f"{service}: leader stopped, standby stale": partial(process_faults.hand_over_to_a_stale_standby, service),
        f"{service}: leader paused": partial(process_faults.pause_leader, service),
    }


OF_PROCESSES = {
    **_of_an_elected("scheduler"),
    **_of_an_elected("controllers"),
    "admission: killed": partial(process_faults.end_replica, "admission", signal.SIGKILL, leader=True),
    "admission: stopped": partial(process_faults.end_replica, "admission", signal.SIGTERM, leader=False),
}
BRIEF = {
    "watches cut": network_faults.cut_watches,
    "watches expired": network_faults.expire_watches,
    "429": partial(spoil_requests, faults.answer(429, "Too many requests", retry_after=1), faults.anything),
    "500": partial(spoil_requests, faults.answer(500, faults.status(500, "InternalError")), faults.anything),
    "500 after a write was made": partial(spoil_requests, faults.fail_afterwards, faults.writes),
    "reply to a write lost": partial(spoil_requests, faults.lose_answer, faults.writes),
    "reply to a bind lost": partial(spoil_requests, faults.lose_answer, binds),
    "reply to a pod's creation lost": partial(spoil_requests, faults.lose_answer, pod_creations),
}
OF_SURROUNDINGS = {
    "API server killed": cluster_faults.kill_api_server,
    "tokens revoked": cluster_faults.rotate_tokens,
    "unused CRD removed": partial(cluster_faults.remove_crd, kinds.COLOCATION_CONFIGURATION),
    "optional CRD removed": partial(cluster_faults.remove_crd, kinds.VOLCANO_JOB),
    "required CRD removed": partial(cluster_faults.remove_crd, kinds.POD_GROUP),
    "watches silent": network_faults.silence_watches,
    **BRIEF,
}
FAULTS = OF_PROCESSES | OF_SURROUNDINGS
"""Each is called with the stage and a source of randomness, and returns how often it really hit."""


class Storm:
    def __init__(self, stage, rng, journal):
        self.strikes, self.hits = Counter(), Counter()
        self.in_force = 0
        self._stage, self._rng, self._journal = stage, rng, journal

    async def round(self, names, seconds):
        """Each of these faults strikes once, at a random instant of that time. Returns when all are over."""
        async with asyncio.TaskGroup() as strikes:
            for name in names:
                delay, rng = self._rng.uniform(0, seconds), random.Random(self._rng.random())
                strikes.create_task(self._strike(name, delay, rng))

    @asynccontextmanager
    async def upheaval(self, name):
        """A fault, or anything else that the services must recover from."""
        self._journal(f"begins: {name}")
        self.in_force += 1
        try:
            async with asyncio.timeout(RECOVERY_SECONDS):
                yield
        except TimeoutError:
            raise checks.Broken(f"no recovery from {name!r} within {RECOVERY_SECONDS} s") from None
        self.in_force -= 1
        self._journal(f"is over: {name}")

    async def _strike(self, name, delay, rng):
        await asyncio.sleep(delay)
        async with self.upheaval(name):
            hits = await FAULTS[name](self._stage, rng)
        self.strikes[name] += 1
        self.hits[name] += hits
