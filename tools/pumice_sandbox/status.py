"""Asks each part of a running sandbox how it is."""

import asyncio
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pumice.kube.client import Client
from pumice.kube.config import load_cluster
from pumice.kube.errors import KubeError
from pumice_sandbox.background import ClusterRecord
from pumice_sandbox.services import fetch

READY = "ready"
_SILENT = "does not answer"
_ANSWER_SECONDS = 5


class Part(NamedTuple):
    name: str
    url: str
    state: str


async def survey(clusters: Iterable[ClusterRecord]) -> list[list[Part]]:
    return await asyncio.gather(*map(_parts, clusters))


async def _parts(cluster: ClusterRecord) -> list[Part]:
    services = (_service(name, f"http://{address}/readyz") for name, address in cluster.services.items())
    return list(await asyncio.gather(_api_server(cluster), *services))


async def _api_server(cluster: ClusterRecord) -> Part:
    state = _SILENT
    with suppress(KubeError, TimeoutError):
        connection = load_cluster(Path(cluster.kubeconfig), context=cluster.context)
        async with asyncio.timeout(_ANSWER_SECONDS), Client(connection, agent="pumice-sandbox") as client:
            await client.read_text("/readyz")
            state = READY
    return Part("kube-apiserver", cluster.server, state)


async def _service(name: str, url: str) -> Part:
    status, body = await fetch(url, _ANSWER_SECONDS)
    if status in (0, 200):
        return Part(name, url, READY if status else _SILENT)
    faults = []
    with suppress(ValueError, LookupError):
        faults = [fault["message"] for fault in json.loads(body)["faults"] if fault["blocking"]]
    return Part(name, url, ": ".join(["not ready", *faults[:1]]))
