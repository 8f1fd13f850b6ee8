"""Notices a missing CRD even if this service has no use for it: a broken installation should show before it hurts."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import structlog

from pumice.api.kinds import CUSTOM_KINDS, Kind
from pumice.kube.client import Client
from pumice.kube.errors import KubeError, NotFound
from pumice.kube.informer import Informer
from pumice.kube.listwatch import CacheState

log = structlog.get_logger()

_POLL_SECONDS = 5.0


class CrdWatch:
    """A kind that has a cache is judged by that cache, and any other by discovery, which needs no right."""

    def __init__(self, client: Client, informers: Sequence[Informer[Any]]) -> None:
        self._client, self._informers = client, informers
        self.unused_and_missing: list[Kind] = []

    def installed(self) -> dict[str, bool]:
        """By name, for every shipped CRD. One counts as installed until the API server says otherwise."""
        missing = [informer.kind for informer in self._informers if informer.feed.state is CacheState.MISSING]
        return {kind.resource: kind not in missing + self.unused_and_missing for kind in CUSTOM_KINDS}

    async def run(self) -> None:
        cached = {informer.kind for informer in self._informers}
        unused = [kind for kind in CUSTOM_KINDS if kind not in cached]
        while True:
            with suppress(KubeError):  # the caches tell of an API server that is away
                await self._check(unused)
            await asyncio.sleep(_POLL_SECONDS)

    async def _check(self, kinds: list[Kind]) -> None:
        served = {version: await self._plurals(version) for version in {kind.api_version for kind in kinds}}
        missing = [kind for kind in kinds if kind.plural not in served[kind.api_version]]
        if gone := [kind.resource for kind in missing if kind not in self.unused_and_missing]:
            await self._client.read_text("/readyz")  # a server that is starting has not read its CRDs yet
            log.warning("CRDs are not installed", crds=",".join(gone))
        self.unused_and_missing = missing

    async def _plurals(self, api_version: str) -> set[str]:
        try:
            answer = await self._client.request("GET", f"/apis/{api_version}")
        except NotFound:
            return set()
        return {resource["name"] for resource in answer.get("resources") or ()}
