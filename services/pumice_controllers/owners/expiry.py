"""Keeps a TTL from deleting a job before its owner knows how it ended, which would have the job run again."""

from typing import Any

from pumice.api.kinds import HYPER_JOB
from pumice.api.meta import controller_of
from pumice.api.objects import Key
from pumice.runtime.controller import Result
from pumice_controllers.caches import Caches
from pumice_controllers.job.expiry import ExpiryController, expires_at
from pumice_controllers.owners.controller import OwnerController

_RECHECK_SECONDS = 0.5


class OwnerAwareExpiry(ExpiryController):
    def __init__(self, name: str, caches: Caches, *, workers: int) -> None:
        super().__init__(name, caches, workers=workers)
        self._components = caches.manager.health.components

    async def reconcile(self, key: Key) -> Result:
        job = self._jobs.get(key)
        if job and job.metadata.owner_references and expires_at(job) is not None:
            if (maker := controller_of(job.metadata)) and maker.api_version == HYPER_JOB.api_version:
                return Result.done()  # its controller is in another process, and applies the TTL itself
            owners: list[OwnerController[Any]] = [c for c in self._components if isinstance(c, OwnerController)]
            if any(owner.awaits_record(job) for owner in owners):
                return Result.after(_RECHECK_SECONDS)
        return await super().reconcile(key)
