"""Faults of the cluster itself. Each returns how often it really hit."""

import asyncio
import time

from e2e.chaos.waiting import persistently, until
from pumice.api.crd import custom_resource_definitions
from pumice.api.kinds import CUSTOM_RESOURCE_DEFINITION
from pumice.api.objects import Key
from pumice.kube.errors import AlreadyExists, KubeError, NotFound
from pumice_sandbox.control_plane import succeeds

# The API server goes on accepting a token for 10 s after it last checked it.
_REVOCATION_SECONDS = 20
_NOTICE_SECONDS = 20


async def kill_api_server(stage, rng):
    # A Command whose creation is in doubt could not be sent again without perhaps being carried out twice.
    await until(lambda: not stage.user.creating)
    stage.control_plane.kill_api_server()
    await asyncio.sleep(rng.uniform(0, 3))
    await stage.control_plane.start_api_server()
    stage.restart_controller_manager()
    return 1


async def rotate_tokens(stage, rng):
    """It hits where the API server refuses an old token that a replica still sends."""
    since = time.monotonic()
    for deployment in stage.deployments.values():
        await deployment.account.rotate()

    def refusals():
        return sum(len(each.proxy.seen(lambda r: r.at > since and r.status == 401)) for each in stage.replicas)

    return await until(refusals, _REVOCATION_SECONDS)


async def remove_crd(kind, stage, rng):
    """It hits where a replica's /readyz names the CRD."""
    client, key = stage.client, Key("", kind.resource)

    async def is_gone():
        try:
            return not await client.get(CUSTOM_RESOURCE_DEFINITION, key)
        except KubeError as error:
            return isinstance(error, NotFound)

    async def noticed():
        reports = [(await replica.handle.readyz())[1] for replica in stage.replicas if replica.up]
        return sum(report.get("crds", {}).get(kind.resource) is False for report in reports)

    await persistently(lambda: client.delete(CUSTOM_RESOURCE_DEFINITION, key), done_if=NotFound)
    await until(is_gone)
    hits = await until(noticed, _NOTICE_SECONDS)
    await asyncio.sleep(rng.uniform(0, 8))
    crd = next(crd for crd in custom_resource_definitions() if crd["metadata"]["name"] == kind.resource)
    await persistently(lambda: client.create(CUSTOM_RESOURCE_DEFINITION, crd), done_if=AlreadyExists)
    await until(lambda: succeeds(client.list(kind)))
    return hits
