"""Finds the claims that were allocated for a bind which never happened, as when a scheduler was killed in between."""

from collections.abc import Iterator

from pumice.api.objects import Key
from pumice_scheduler.engine.facts.dra import FINALIZER, ResourceClaimInfo
from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.state import State
from pumice_scheduler.engine.task_states import TaskState
from pumice_scheduler.plugins.dra.grants import FreeClaim
from pumice_scheduler.plugins.dra.ledger import Ledger
from pumice_scheduler.plugins.dra.pod_claims import find_claim

GRACE_SECONDS = 10.0
"""So long its pods may still be bound where the devices are."""


class Strays:
    """Such a claim ties its pods to one node, which others may have filled, and keeps its devices from everybody."""

    def __init__(self, state: State, ledger: Ledger) -> None:
        self._state, self._ledger = state, ledger
        self._suspects: dict[Key, float] = {}

    def suspect(self, claim: ResourceClaimInfo) -> None:
        """For a claim that a waiting pod names."""
        if claim.consumers and FINALIZER in claim.finalizers:
            self._suspects.setdefault(claim.key, self._state.now + GRACE_SECONDS)

    def errands(self) -> Iterator[FreeClaim]:
        for key, due in list(self._suspects.items()):
            claim = find_claim(self._state.catalog, key)
            if not (claim and (waiting := self._waiting_consumers(claim))):
                del self._suspects[key]
                continue
            if due <= self._state.now:
                yield FreeClaim(claim)
                due = self._suspects[key] = self._state.now + GRACE_SECONDS  # in case that fails
            self._state.timers.set(waiting[0].job, due)

    def _waiting_consumers(self, claim: ResourceClaimInfo) -> list[Task]:
        """Empty unless all of them wait."""
        tasks = [self._state.tasks.get(each.uid) for each in claim.consumers]
        waiting = [task for task in tasks if task and task.state is TaskState.PENDING]
        return waiting if len(waiting) == len(tasks) and not any(self._ledger.users(claim.key)) else []
