"""Evicts a pod through the Eviction API, and leaves the records from which its job learns why."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import structlog

from pumice.api.eviction import EVICTED, EVICTED_BECAUSE_OF, LAST_EVICTION, EvictionNote
from pumice.api.kinds import POD, POD_GROUP
from pumice.api.objects import JsonObject, Key, format_time
from pumice.kube.client import Client, PatchType
from pumice.kube.errors import ApiError, Conflict, KubeError, NotFound
from pumice.kube.events import EventRecorder, Subject

log = structlog.get_logger()


@dataclass(frozen=True)
class Eviction:
    pod: Key
    uid: str
    group: str
    """The name of the pod's PodGroup, or empty."""
    cause: str
    """Words that follow "because of", without a colon."""
    detail: str
    reason: str
    """Of the pod's condition, in CamelCase."""
    grace_seconds: int | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    """Of the request, for admission policies. The rehearsal has none, which spares it their cost."""


async def rehearse(client: Client, eviction: Eviction) -> bool:
    """False if the pod has gone already. A refusal, such as a disruption budget's, is raised as ApiError."""
    return await _post(client, eviction, dry_run=True)


async def evict(client: Client, eviction: Eviction, events: EventRecorder | None = None) -> bool:
    """Answers as `rehearse`, which comes first so that a protected pod gets no record. `events` is for its group.

    The records spare the pod's job a retry. The pod goes even if they cannot be written.
    """
    if not await rehearse(client, eviction):
        return False
    now, message = format_time(time.time()), f"{EVICTED_BECAUSE_OF}{eviction.cause}: {eviction.detail}"
    group = await _note_on_group(client, eviction, now)
    mark = {"status": "True", "reason": eviction.reason, "message": message, "lastTransitionTime": now}
    await _patch_mark(client, eviction, mark)
    try:
        evicted = await _post(client, eviction, dry_run=False)
    except ApiError:
        await _patch_mark(client, eviction, {"$patch": "delete"})
        raise
    if evicted and group and events:
        events.normal(group, "Evict", f"{eviction.cause}: evicted 1 pod ({eviction.pod.name})")
    return evicted


async def _post(client: Client, eviction: Eviction, *, dry_run: bool) -> bool:
    labels = {} if dry_run else dict(eviction.labels)
    body = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"namespace": eviction.pod.namespace, "name": eviction.pod.name, "labels": labels},
        "deleteOptions": {"gracePeriodSeconds": eviction.grace_seconds, "preconditions": {"uid": eviction.uid}},
    }
    query = {"dryRun": "All"} if dry_run else None
    try:
        await client.request("POST", POD.path(*eviction.pod, "eviction"), body, query=query)
    except NotFound:
        return False
    except Conflict as error:
        if "UID" not in error.message:  # else a namesake has taken its place
            raise
        return False
    return True


async def _note_on_group(client: Client, eviction: Eviction, now: str) -> Subject | None:
    if eviction.group:
        key = Key(eviction.pod.namespace, eviction.group)
        patch = {"metadata": {"annotations": {LAST_EVICTION: str(EvictionNote(now, eviction.cause))}}}
        with suppress(KubeError):
            return Subject(POD_GROUP, key, (await client.patch(POD_GROUP, key, patch))["metadata"]["uid"])
    return None


async def _patch_mark(client: Client, eviction: Eviction, fields: JsonObject) -> None:
    patch = {"metadata": {"uid": eviction.uid}, "status": {"conditions": [{"type": EVICTED, **fields}]}}
    try:
        await client.patch(POD, eviction.pod, patch, subresource="status", patch_type=PatchType.STRATEGIC)
    except KubeError as error:
        log.info("eviction not noted on its pod", pod=str(eviction.pod), error=str(error))
