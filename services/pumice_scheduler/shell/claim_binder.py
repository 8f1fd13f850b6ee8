"""Records what the engine has chosen for a claim, and waits until Kubernetes or a provisioner has bound it."""

import asyncio
from contextlib import suppress

from pumice.api.duration import format_duration
from pumice.api.kinds import PERSISTENT_VOLUME_CLAIM
from pumice.api.objects import Key
from pumice.kube.errors import ApiError, Conflict, KubeError, NotFound
from pumice_scheduler.engine.decisions import VolumeChoice
from pumice_scheduler.engine.storage.inputs import SELECTED_NODE, ClaimInfo, VolumeInfo
from pumice_scheduler.shell.caches import Caches

# It tells Kubernetes that no user asked for this pairing, so it may undo it if the claim is bound elsewhere.
_BOUND_BY_CONTROLLER = {"pv.kubernetes.io/bound-by-controller": "yes"}
_WRITERS = 8
# After these the pods say why, give up their room and back off.
_FAILED_WRITES_FORGIVEN = 2
# A change to the claim or its volume ends the wait at once. This is for the rest: a lost node, a failed write.
_RECHECK_SECONDS = 1.0


class ClaimNotBound(Exception):
    """The message goes into the status of the pods."""

    def __init__(self, choice: VolumeChoice, cause: str) -> None:
        super().__init__(f'persistentvolumeclaim "{choice.claim.name}" {cause}')


class ClaimBinder:
    """The pods that share a claim share one piece of work, so it is written once and they all hear the same."""

    def __init__(self, caches: Caches) -> None:
        self._claims, self._volumes, self._nodes = caches.storage.claims, caches.storage.volumes, caches.nodes
        self._work: dict[VolumeChoice, asyncio.Task[VolumeInfo]] = {}
        self._news: dict[Key, dict[VolumeChoice, asyncio.Event]] = {}
        self._writers = asyncio.Semaphore(_WRITERS)
        self._claims.subscribe(lambda key, *_: self._wake(key))
        self._volumes.subscribe(self._volume_changed)

    def bound_volume(self, choice: VolumeChoice) -> asyncio.Future[VolumeInfo]:
        """Raises ClaimNotBound."""
        if choice not in self._work:
            self._work[choice] = asyncio.create_task(self._carry_out(choice))
        return asyncio.shield(self._work[choice])

    def stop(self) -> None:
        """What has been written stays, and the next leader goes on from there."""
        for work in self._work.values():
            work.cancel()

    def _volume_changed(self, _: Key, old: VolumeInfo | None, new: VolumeInfo | None) -> None:
        for volume in (old, new):
            if volume and volume.claim:
                self._wake(volume.claim)

    def _wake(self, claim: Key) -> None:
        for news in self._news.get(claim, {}).values():
            news.set()

    async def _carry_out(self, choice: VolumeChoice) -> VolumeInfo:
        news = self._news.setdefault(choice.claim, {})[choice] = asyncio.Event()
        try:
            async with asyncio.timeout(choice.timeout):
                return await self._see_through(choice, news)
        except TimeoutError:
            raise ClaimNotBound(choice, f"was not bound within {format_duration(choice.timeout)}") from None
        finally:
            del self._work[choice], self._news[choice.claim][choice]
            if not self._news[choice.claim]:
                del self._news[choice.claim]

    async def _see_through(self, choice: VolumeChoice, news: asyncio.Event) -> VolumeInfo:
        recorded, failures = False, 0
        while True:
            news.clear()
            claim = self._claim(choice)
            if claim.bound and (volume := self._volumes.get(Key("", claim.volume))):
                return volume
            if not claim.volume:
                if self._is_recorded(choice, claim):
                    recorded = True
                elif recorded:
                    given_up = (
                        f"lost its volume {choice.volume}" if choice.volume else "was given up by its provisioner"
                    )
                    raise ClaimNotBound(choice, given_up)
                else:
                    try:
                        if recorded := await self._record(choice):
                            continue
                    except KubeError as error:
                        refused = isinstance(error, ApiError) and error.code < 500
                        if refused or (failures := failures + 1) > _FAILED_WRITES_FORGIVEN:
                            raise ClaimNotBound(choice, f"could not be given a volume: {error}") from None
            with suppress(TimeoutError):
                await asyncio.wait_for(news.wait(), _RECHECK_SECONDS)

    def _claim(self, choice: VolumeChoice) -> ClaimInfo:
        claim = self._claims.get(choice.claim)
        if claim is None or claim.uid != choice.claim_uid or claim.deleting:
            raise ClaimNotBound(choice, "was deleted")
        return claim

    def _is_recorded(self, choice: VolumeChoice, claim: ClaimInfo) -> bool:
        """Raises ClaimNotBound if the choice can no longer be carried out."""
        if choice.volume:
            volume = self._volumes.get(Key("", choice.volume))
            if not (volume and (volume.free or volume.is_for(claim.key, claim.uid))):
                raise ClaimNotBound(choice, f"lost its volume {choice.volume}")
            return not volume.free
        if claim.selected_node not in ("", choice.node):
            raise ClaimNotBound(choice, f"is being provisioned for node {claim.selected_node} instead")
        if Key("", choice.node) not in self._nodes:
            raise ClaimNotBound(choice, f"lost its node {choice.node}")
        return bool(claim.selected_node)

    async def _record(self, choice: VolumeChoice) -> bool:
        """False if the cache was behind: the write is conditional, so it never overwrites another's choice."""
        claim, volume = self._claims.entry(choice.claim), self._volumes.entry(Key("", choice.volume))
        assert claim is not None
        try:
            async with self._writers:
                if volume:
                    kind, (namespace, name) = PERSISTENT_VOLUME_CLAIM, claim.key
                    reference = {"apiVersion": kind.api_version, "kind": kind.kind, "uid": claim.uid}
                    spec = {"claimRef": reference | {"namespace": namespace, "name": name}}
                    await self._volumes.patch(volume, {"metadata": {"annotations": _BOUND_BY_CONTROLLER}, "spec": spec})
                else:
                    await self._claims.patch(claim, {"metadata": {"annotations": {SELECTED_NODE: choice.node}}})
        except (Conflict, NotFound):
            return False
        return True
