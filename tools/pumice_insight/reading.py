"""Reads as much of a cluster as the user may."""

import asyncio
import time
from collections.abc import Iterable

from pumice.api import kinds
from pumice.api.kinds import Kind
from pumice.api.objects import JsonObject, Key
from pumice.kube.client import Client
from pumice.kube.errors import Forbidden, Gone, NotFound, Unreachable
from pumice_insight.devices import device_sources, read_device_maps, with_device_maps
from pumice_insight.redaction import redact
from pumice_insight.snapshot import Snapshot
from pumice_scheduler.engine.facts.kinds import FACTS

KINDS = (
    kinds.NODE,
    kinds.PRIORITY_CLASS,
    kinds.QUEUE,
    *(fact.kind for fact in FACTS),
    kinds.STORAGE_CLASS,
    kinds.CSI_DRIVER,
    kinds.CSI_NODE,
    kinds.CSI_STORAGE_CAPACITY,
    kinds.PERSISTENT_VOLUME,
    kinds.PERSISTENT_VOLUME_CLAIM,
    kinds.VOLCANO_JOB,
    kinds.JOB,
    kinds.POD_GROUP,
    kinds.POD,
)

_ATTEMPTS = 3


async def read_snapshot(
    client: Client, namespace: str, *, kinds: Iterable[Kind] = KINDS, timeout: float = 30.0
) -> Snapshot:
    """A kind that may not be listed everywhere is listed in `namespace`. `timeout` is for each page of a list.

    With all kinds come the ConfigMaps that the configuration of `deviceshare` names.

    A missing right or CRD is a gap. Any other failure raises KubeError, lest an outage pass for an empty cluster.
    """
    gaps: dict[Kind, str] = {}

    async def read(kind: Kind) -> dict[Key, JsonObject]:
        for where in ("", namespace) if kind.namespaced and namespace else ("",):
            try:
                return await read_kind(client, kind, where, timeout)
            except Forbidden:
                gaps[kind] = f"you may not list {kind.resource}" + ("" if where else _everywhere(kind))
            except NotFound:
                gaps[kind] = f"the cluster does not serve {kind.resource}"
                break
        return {}

    reads = {kind: asyncio.create_task(read(kind)) for kind in kinds}
    try:
        await asyncio.gather(*reads.values())
    finally:
        for each in reads.values():
            each.cancel()
    snapshot = Snapshot(time.time(), {kind: each.result() for kind, each in reads.items()}, gaps)
    return await add_device_maps(client, snapshot, timeout) if kinds is KINDS else snapshot


async def add_device_maps(client: Client, snapshot: Snapshot, timeout: float) -> Snapshot:
    """The snapshot needs its Queues, where schedulers show their configurations."""
    if not (sources := device_sources(snapshot)):
        return snapshot
    try:
        async with asyncio.timeout(timeout * len(sources)):
            return with_device_maps(snapshot, await read_device_maps(client, sources))
    except TimeoutError:
        raise Unreachable("the ConfigMaps of shared devices did not come in time; see --request-timeout") from None


async def read_kind(client: Client, kind: Kind, namespace: str, timeout: float) -> dict[Key, JsonObject]:
    """A long list can expire before its last page, and is then begun again."""
    for _ in range(_ATTEMPTS - 1):
        try:
            return await _read_pages(client, kind, namespace, timeout)
        except Gone:
            continue
    return await _read_pages(client, kind, namespace, timeout)


async def _read_pages(client: Client, kind: Kind, namespace: str, timeout: float) -> dict[Key, JsonObject]:
    objects, loop = {}, asyncio.get_running_loop()
    try:
        async with asyncio.timeout(timeout) as limit:
            async for page in client.pages(kind, namespace):
                objects.update({Key.of(raw): redact(kind, raw) for raw in page["items"]})
                limit.reschedule(loop.time() + timeout)
    except TimeoutError:
        raise Unreachable(f"no list of {kind.resource} came within {timeout:g} s; see --request-timeout") from None
    return objects


def _everywhere(kind: Kind) -> str:
    return " in all namespaces" if kind.namespaced else ""
