"""Asks the configured source about the whole cluster at once. Nothing is kept between calls."""

import asyncio
from collections.abc import Awaitable, Callable
from importlib import import_module
from typing import TypeVar

from pumice.api.objects import Key
from pumice.kube.client import Client
from pumice.usage import adaptor
from pumice.usage.readings import Addresses, NodeUsage, PodUsage, SourceError
from pumice.usage.settings import ADAPTOR, PROMETHEUS, SourceSettings

TIMEOUT_SECONDS = 60.0
_NODES_AT_ONCE = 16
_T = TypeVar("_T")


async def node_usage(
    source: SourceSettings, client: Client, nodes: Addresses, window: float, *, or_one_by_one: bool = False
) -> dict[str, NodeUsage]:
    """Of those nodes that have data, averaged over `window` seconds; an adapter has its own. Raises SourceError.

    With `or_one_by_one`, a source that gives nothing for the whole cluster is asked about each node, as Volcano asks.
    """
    if source.type == ADAPTOR:
        return await _in_time(source, adaptor.read_nodes(client, nodes))
    await _load_http()
    from pumice.usage import elasticsearch, prometheus

    reader = prometheus if source.type == PROMETHEUS else elasticsearch
    reading: Awaitable[dict[str, NodeUsage]] = reader.read_nodes(source, nodes, window)
    if or_one_by_one:
        reading = _or_one_by_one(reading, lambda name: reader.read_node(source, name, window), sorted(nodes))
    return await _in_time(source, reading)


async def pod_usage(source: SourceSettings, client: Client, window: float) -> dict[Key, PodUsage]:
    """Of all pods that have data. Raises SourceError."""
    if source.type == ADAPTOR:
        return await _in_time(source, adaptor.read_pods(client))
    if source.type != PROMETHEUS:
        raise SourceError(f"the type {source.type} has no figures for pods")
    await _load_http()
    from pumice.usage import prometheus

    return await _in_time(source, prometheus.read_pods(source, window))


async def _or_one_by_one(
    of_all: Awaitable[dict[str, NodeUsage]], of_one: Callable[[str], Awaitable[NodeUsage | None]], names: list[str]
) -> dict[str, NodeUsage]:
    """It gives up if the first few nodes bring nothing either, so that a source in trouble is not flooded."""
    failures: list[SourceError] = []

    async def attempt(reading: Awaitable[_T]) -> _T | None:
        try:
            return await reading
        except SourceError as error:
            failures.append(error)
            return None

    if found := await attempt(of_all) or {}:
        return found
    for start in range(0, len(names), _NODES_AT_ONCE):
        some = names[start : start + _NODES_AT_ONCE]
        usages = await asyncio.gather(*(attempt(of_one(name)) for name in some))
        found |= {name: usage for name, usage in zip(some, usages, strict=True) if usage}
        if not found:
            break
    if failures and not found:
        raise failures[0]
    return found


async def _load_http() -> None:
    """Off the event loop, which has a lease to renew."""
    await asyncio.to_thread(import_module, "pumice.usage.fetching")


async def _in_time(source: SourceSettings, reading: Awaitable[_T]) -> _T:
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            return await reading
    except TimeoutError:
        raise SourceError(f"{source} did not answer within {TIMEOUT_SECONDS:g}s") from None
