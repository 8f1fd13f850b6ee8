"""Asks the configured source about the whole cluster at once. Nothing is kept between calls."""

import asyncio
from collections.abc import Awaitable
from importlib import import_module
from typing import TypeVar

from pumice.api.objects import Key
from pumice.kube.client import Client
from pumice.usage import adaptor
from pumice.usage.readings import Addresses, NodeUsage, PodUsage, SourceError
from pumice.usage.settings import ADAPTOR, PROMETHEUS, SourceSettings

TIMEOUT_SECONDS = 60.0
_T = TypeVar("_T")


async def node_usage(source: SourceSettings, client: Client, nodes: Addresses, window: float) -> dict[str, NodeUsage]:
    """Of those nodes that have data, averaged over `window` seconds; an adapter has its own. Raises SourceError."""
    if source.type == ADAPTOR:
        return await _in_time(source, adaptor.read_nodes(client, nodes))
    await _load_http()
    from pumice.usage import elasticsearch, prometheus

    read = prometheus.read_nodes if source.type == PROMETHEUS else elasticsearch.read_nodes
    return await _in_time(source, read(source, nodes, window))


async def pod_usage(source: SourceSettings, client: Client, window: float) -> dict[Key, PodUsage]:
    """Of all pods that have data. Raises SourceError."""
    if source.type == ADAPTOR:
        return await _in_time(source, adaptor.read_pods(client))
    if source.type != PROMETHEUS:
        raise SourceError(f"the type {source.type} has no figures for pods")
    await _load_http()
    from pumice.usage import prometheus

    return await _in_time(source, prometheus.read_pods(source, window))


async def _load_http() -> None:
    """Off the event loop, which has a lease to renew."""
    await asyncio.to_thread(import_module, "pumice.usage.fetching")


async def _in_time(source: SourceSettings, reading: Awaitable[_T]) -> _T:
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            return await reading
    except TimeoutError:
        raise SourceError(f"{source} did not answer within {TIMEOUT_SECONDS:g}s") from None
