"""Makes a job's copy and what it needs on one member. Every step can be repeated, and none lets the copy start."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from weakref import WeakValueDictionary

from pumice.api import keys, kinds
from pumice.api.dispatch import HUB, Placement
from pumice.api.meta import ObjectMeta
from pumice.api.objects import JsonObject, Key
from pumice.kube.errors import AlreadyExists, ApiError, Conflict, KubeError, NotLeader
from pumice_controllers.dispatcher.connection import Connection
from pumice_controllers.dispatcher.copies import content_of, copy_of, is_copy_for
from pumice_controllers.dispatcher.hub import fetch
from pumice_controllers.dispatcher.luggage import Luggage, Refused
from pumice_controllers.job.phases import FINISHED
from pumice_controllers.patches import merge_patch

_QUEUE_LIMITS = (keys.MAX_RUN_TIME, keys.ALLOWED_NAMESPACES, keys.MAX_PRIORITY, keys.MAX_RUNNING_JOBS)
_POD_SECURITY = "pod-security.kubernetes.io/enforce"


class Delivery:
    def __init__(self, connection: Connection, hub_id: str) -> None:
        self._client, self._copies, self._hub_id = connection.client, connection.copies, hub_id
        self._confirm = connection.confirm
        self._locks: WeakValueDictionary[tuple[kinds.Kind, Key], asyncio.Lock] = WeakValueDictionary()

    async def deliver(self, manifest: JsonObject, luggage: Luggage, placement: Placement) -> str | None:
        """The UID of the held copy, or None while an earlier copy has the name. Raises Refused."""
        key = Key.of(manifest)
        with _refusing(kinds.JOB, key):
            await self._confirm()  # before any Secret is sent
            stored = await fetch(self._client, kinds.JOB, key)
        if stored and not self._is_ours(stored):
            raise Refused(f"it has a Job {key} of its own")
        if stored is None:
            for kind, raw in luggage.ground:
                await self.provide(kind, raw)
            with _refusing(kinds.JOB, key):
                stored = await self._client.create(kinds.JOB, manifest)
        copy = ObjectMeta.model_validate(stored["metadata"])
        if not is_copy_for(copy, placement):
            return None
        owner = {"apiVersion": kinds.JOB.api_version, "kind": kinds.JOB.kind, "name": key.name, "uid": copy.uid}
        for kind, raw in luggage.mounted:
            await self._share(kind, raw, owner)
        return copy.uid

    async def provide(self, kind: kinds.Kind, raw: JsonObject) -> None:
        """A Namespace, Queue or PriorityClass. One that the member has of its own is used as it is."""
        key, wanted = Key.of(raw), copy_of(kind, raw, self._hub_id)
        with _refusing(kind, key):
            stored = await fetch(self._client, kind, key)
            if stored is None:
                with suppress(AlreadyExists):
                    await self._client.create(kind, wanted)
                    return
                stored = await self._client.get(kind, key)
            if kind is kinds.NAMESPACE and _strictness(stored) < _strictness(raw):
                label = f"{_POD_SECURITY}={raw['metadata']['labels'][_POD_SECURITY]}"
                raise Refused(f"its Namespace {key.name} allows more than the hub's, and needs the label {label}")
            patch = merge_patch(_queue_part(stored), _queue_part(wanted)) if kind is kinds.QUEUE else {}
            if patch and self._is_ours(stored):
                metadata = patch.get("metadata", {}) | {"uid": stored["metadata"]["uid"]}
                await self._client.patch(kind, key, patch | {"metadata": metadata})

    async def _share(self, kind: kinds.Kind, raw: JsonObject, owner: JsonObject) -> None:
        """The copies of the jobs that use it own it, so the member's garbage collector deletes it after the last."""
        key, wanted = Key.of(raw), copy_of(kind, raw, self._hub_id)
        async with self._locks.setdefault((kind, key), asyncio.Lock()):
            with _refusing(kind, key):
                stored = await fetch(self._client, kind, key)
                if stored is None:
                    wanted["metadata"]["ownerReferences"] = [owner]
                    await self._client.create(kind, wanted)
                    return
                patch = merge_patch(content_of(kind, stored), content_of(kind, wanted))
                if not self._is_ours(stored):
                    if patch:
                        raise Refused(f"it has a {kind.kind} {key} of its own, with other content")
                    return
                if stored["metadata"].get("deletionTimestamp"):
                    raise Refused(f"an earlier copy of {kind.kind} {key} is still being deleted")
                owners = stored["metadata"].get("ownerReferences") or []
                if patch or owner not in owners:
                    # Finished jobs are dropped, or the list would grow with every job that is kept.
                    owners = [each for each in owners if each != owner and not self._has_finished(key.namespace, each)]
                    metadata = {"resourceVersion": stored["metadata"]["resourceVersion"]}
                    metadata |= {"ownerReferences": [*owners, owner], "labels": wanted["metadata"]["labels"]}
                    await self._client.patch(kind, key, patch | {"metadata": metadata})

    def _is_ours(self, raw: JsonObject) -> bool:
        return bool((raw["metadata"].get("labels") or {}).get(HUB) == self._hub_id)

    def _has_finished(self, namespace: str, owner: JsonObject) -> bool:
        copy = self._copies.get(Key(namespace, owner["name"]))
        return copy is not None and copy.uid == owner["uid"] and copy.phase in FINISHED


def _strictness(namespace: JsonObject) -> int:
    """Kubernetes takes a level that it does not know for the strictest."""
    level = (namespace["metadata"].get("labels") or {}).get(_POD_SECURITY, "privileged")
    return {"privileged": 0, "baseline": 1}.get(level, 2)


def _queue_part(raw: JsonObject) -> JsonObject:
    """The member's controller fills in an absent parent."""
    annotations = raw["metadata"].get("annotations") or {}
    limits = {name: annotations[name] for name in _QUEUE_LIMITS if name in annotations}
    return {"metadata": {"annotations": limits}, "spec": {"parent": keys.ROOT_QUEUE} | (raw.get("spec") or {})}


@contextmanager
def _refusing(kind: kinds.Kind, key: Key) -> Iterator[None]:
    """A race is left to be tried again."""
    try:
        yield
    except (AlreadyExists, Conflict, NotLeader):
        raise
    except ApiError as error:
        # The member's answer about a Secret may quote it.
        why = f"status {error.code}" if kind is kinds.SECRET else error
        raise Refused(f"it refuses {kind.kind} {key}: {why}") from None
    except KubeError as error:
        raise Refused(str(error)) from None
