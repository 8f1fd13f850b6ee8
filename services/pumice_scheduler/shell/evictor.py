"""Carries out evictions, and leaves a record of each."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

import structlog

from pumice.api.eviction import LAST_EVICTION, EvictionNote, preemption_cause
from pumice.api.kinds import POD, POD_GROUP
from pumice.api.objects import JsonObject, format_time
from pumice.kube.client import Client
from pumice.kube.errors import KubeError, NotLeader
from pumice.kube.events import EventRecorder, Subject
from pumice.kube.pacing import Traffic
from pumice_scheduler.engine.decisions import Evict
from pumice_scheduler.engine.group_info import GroupInfo
from pumice_scheduler.engine.inputs import EvictionFailed, PodInfo, Update
from pumice_scheduler.shell import eviction_records as records
from pumice_scheduler.shell.eviction_series import EvictionSeries
from pumice_scheduler.shell.pod_writes import insist, patch_status

log = structlog.get_logger()

_AT_ONCE = 16
_NOTE_PATIENCE_SECONDS = 2.0
# The engine may well choose the same victim again, so it hears of a failure only after this pause.
_RETRY_SECONDS = 5.0
_WARY_SECONDS = 60.0


class Evictor:
    """The engine counts a victim as leaving until the watch says that it has, or we tell it that it stays."""

    def __init__(
        self, client: Client, events: EventRecorder, traffic: Traffic, tell_engine: Callable[[Update], None]
    ) -> None:
        self._client, self._events, self._traffic, self._tell_engine = client, events, traffic, tell_engine
        self.series = EvictionSeries()
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._wary_until = 0.0

    async def carry_out(self, evictions: Sequence[Evict]) -> None:
        """A PodGroup gets one Event for each cause, however many pods it loses: an object's Events are rationed."""
        self.series.observe_decision(evictions)
        by_group: defaultdict[tuple[str, str], list[Evict]] = defaultdict(list)
        for eviction in evictions:
            by_group[eviction.group.uid, records.cause_of(eviction)].append(eviction)
        done = [each for some in await asyncio.gather(*map(self._evict_from_group, by_group.values())) for each in some]
        self.series.observe_evictions(done)
        gains: defaultdict[Subject, list[Evict]] = defaultdict(list)
        for eviction in done:
            if eviction.beneficiary:
                gains[_subject(eviction.beneficiary)].append(eviction)
        for beneficiary, gain in gains.items():
            self._events.normal(beneficiary, "EvictedOthers", records.beneficiary_message(gain))

    def call_off(self, evictions: Sequence[Evict], after: float) -> None:
        for eviction in evictions:
            asyncio.get_running_loop().call_later(after, self._tell_engine, EvictionFailed(eviction.pod.uid))

    async def _evict_from_group(self, evictions: list[Evict]) -> list[Evict]:
        async with self._slots:
            with self._traffic:
                await self._leave_note(evictions[0])
        outcomes = await asyncio.gather(*map(self._evict, evictions))
        if done := [eviction for eviction, evicted in zip(evictions, outcomes, strict=True) if evicted]:
            self._events.normal(_subject(done[0].group), "Evict", records.victim_message(done))
        return done

    async def _leave_note(self, eviction: Evict) -> None:
        """It comes first: a job controller that is down meanwhile has nothing else to tell why the pods went."""
        group, note = eviction.group, EvictionNote(format_time(time.time()), records.cause_of(eviction))
        patch = {"metadata": {"uid": group.uid, "annotations": {LAST_EVICTION: str(note)}}}
        try:
            async with asyncio.timeout(_NOTE_PATIENCE_SECONDS):
                await self._client.patch(POD_GROUP, group.key, patch)
        except (KubeError, TimeoutError) as error:
            log.info("eviction not noted on its group", group=str(group.key), error=repr(error))

    async def _evict(self, eviction: Evict) -> bool:
        pod = eviction.pod
        try:
            async with self._slots:
                with self._traffic:
                    if not await self._mark_and_delete(eviction):
                        return False
        except NotLeader:
            return False  # the process is ending
        except KubeError as error:
            log.warning("eviction failed", pod=str(pod.key), why=eviction.why, error=str(error))
            self._events.warning(
                Subject(POD, pod.key, pod.uid), "FailedEviction", f"{records.cause_of(eviction)}: {error}"
            )
            self.series.observe_failure()
            self._wary_until = time.monotonic() + _WARY_SECONDS
            self.call_off([eviction], _RETRY_SECONDS)
            return False
        log.info(
            "pod evicted",
            pod=str(pod.key),
            node=pod.node,
            group=str(eviction.group.key),
            queue=eviction.group.queue,
            why=eviction.why,
            beneficiary=str(eviction.beneficiary.key) if eviction.beneficiary else "",
            detail=eviction.detail,
        )
        self._events.warning(Subject(POD, pod.key, pod.uid), "Evict", records.pod_message(eviction))
        return True

    async def _mark_and_delete(self, eviction: Evict) -> bool:
        """False if the pod had gone or finished by itself, which the watch tells the engine."""
        client, pod = self._client, eviction.pod
        marked: JsonObject = {}

        async def mark() -> None:
            conditions = records.marks(eviction, self._events.component, time.time())
            marked.update(await patch_status(client, pod, {"conditions": conditions}))

        if time.monotonic() < self._wary_until:
            # Or a pod that cannot be deleted would drop out of its Services at every attempt.
            await insist(client, pod, lambda: self._rehearse_deletion(pod), _is_leaving)
        try:
            if not await insist(client, pod, mark, _is_leaving):
                return False
            if marked["status"].get("phase") in ("Succeeded", "Failed"):
                await self._unmark(pod)
                return False
            await insist(client, pod, lambda: client.delete(POD, pod.key, uid=pod.uid), _is_leaving)
        except KubeError:
            await self._unmark(pod)
            raise
        return True

    async def _rehearse_deletion(self, pod: PodInfo) -> None:
        await self._client.request("DELETE", POD.path(*pod.key), {"dryRun": ["All"], "preconditions": {"uid": pod.uid}})

    async def _unmark(self, pod: PodInfo) -> None:
        async def restore() -> None:
            current = await self._client.get(POD, pod.key)
            if not _is_leaving(current) and preemption_cause(current["status"]):
                await patch_status(self._client, pod, {"conditions": records.without_marks(current, time.time())})

        # If this fails too, the kubelet restores readiness, and Kubernetes drops the other mark after two minutes.
        with suppress(KubeError):
            await insist(self._client, pod, restore, _is_leaving)


def _is_leaving(pod: JsonObject) -> bool:
    return "deletionTimestamp" in pod["metadata"]


def _subject(group: GroupInfo) -> Subject:
    return Subject(POD_GROUP, group.key, group.uid)
