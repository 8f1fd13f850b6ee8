"""Keeps one member connected. Each has its own client, caches and workers, so none can hold up another."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass

import structlog

from pumice.api.kinds import MEMBER_CLUSTER
from pumice.kube.client import Client
from pumice.kube.config import Cluster
from pumice.kube.errors import ConfigError, Forbidden, KubeError, NotFound, Unauthorized
from pumice.kube.listwatch import CacheState, Timing
from pumice.kube.pacing import doubling_delay, jittered
from pumice.runtime.controller import Controller
from pumice_controllers.dispatcher.connection import Connection
from pumice_controllers.dispatcher.hub import Hub, identify
from pumice_controllers.job.views import Cause

log = structlog.get_logger()

_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.25, 4.0
_LONGEST_MESSAGE = 400
_OF_CACHES = {CacheState.FORBIDDEN: "Forbidden", CacheState.MISSING: "PumiceNotInstalled"}

Access = Cluster | Cause | None
"""A member's address and credentials, or what is wrong with them. None for the hub's own."""


@dataclass(frozen=True)
class Wiring:
    """What all links share."""

    hub: Hub
    timeout: float
    make_courier: Callable[["Link", Connection], Controller]
    on_state: Callable[["Link"], None]
    on_room: Callable[["Link", bool], None]


class Link:
    """It is connecting for the first time while it has neither a `connection` nor a `fault`."""

    def __init__(self, name: str, access: Access, cluster_id: str, wiring: Wiring) -> None:
        self.name, self.access = name, access
        self.cluster_id = cluster_id
        """The cluster that it last led to."""
        self.connection: Connection | None = None
        self.courier: Controller | None = None
        self.fault = access if isinstance(access, Cause) else None
        self.began = time.monotonic()
        self._wiring = wiring

    @property
    def connecting(self) -> bool:
        return self.connection is None and self.fault is None

    async def run(self) -> None:
        failures = 0
        while not isinstance(self.access, Cause):
            try:
                fault = await self._connect(self.access)
            except (KubeError, TimeoutError) as error:
                fault = _cause_of(error)
            except Exception as error:  # whatever answers at one member's address must not stop the others
                fault = Cause("Unreachable", f"the answer is not an API server's ({type(error).__name__})")
            failures = 1 if self.connection else failures + 1
            fault = fault._replace(message=fault.message[:_LONGEST_MESSAGE])
            if fault != self.fault:
                log.warning("member unready", member=self.name, reason=fault.reason, error=fault.message)
                self.connection, self.courier, self.fault = None, None, fault
                self._wiring.on_state(self)
            await asyncio.sleep(jittered(doubling_delay(failures, _FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS)))

    async def _connect(self, cluster: Cluster | None) -> Cause:
        """Returns when the connection is lost. The next begins anew, since another cluster may answer by then."""
        wiring, hub = self._wiring, self._wiring.hub
        async with AsyncExitStack() as stack:
            client = hub.client
            if cluster:
                client = await stack.enter_async_context(Client(cluster, agent="pumice-dispatcher"))
                hub.manager.fence(client)
            async with asyncio.timeout(wiring.timeout):
                self.cluster_id = await identify(client)
                if not await _runs_pumice(client):
                    return Cause("PumiceNotInstalled", f"the member does not serve {MEMBER_CLUSTER.resource}")
            timing = Timing(unreachable_after_seconds=wiring.timeout)
            connection = Connection(client, self.cluster_id, hub.id, timing, lambda more: wiring.on_room(self, more))
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(cache.run()) for cache in connection.caches]
                while not (fault := _fault_of(connection)):
                    if connection.synced and not self.connection:
                        self.connection, self.fault = connection, None
                        if not connection.is_hub:
                            self.courier = wiring.make_courier(self, connection)
                            tasks.append(group.create_task(self.courier.run()))
                        log.info("member ready", member=self.name)
                        wiring.on_state(self)
                    await connection.changed.wait()
                    connection.changed.clear()
                for task in tasks:
                    task.cancel()
            return fault


async def _runs_pumice(client: Client) -> bool:
    """Volcano would start a copy without waiting for the hub's word."""
    try:
        await client.request("GET", f"/apis/{MEMBER_CLUSTER.api_version}")
    except NotFound:
        return False
    return True


def _fault_of(connection: Connection) -> Cause | None:
    if connection.lost:
        return Cause("Unreachable", connection.lost)
    for cache in connection.caches:
        if cache.settled and not cache.available:
            reason = _OF_CACHES.get(cache.feed.state, "Unreachable")
            return Cause(reason, f"cannot read {cache.kind.resource}: {cache.feed.last_error}")
    return None


def _cause_of(error: Exception) -> Cause:
    if isinstance(error, ConfigError):
        return Cause("InvalidKubeconfig", str(error))
    if isinstance(error, Unauthorized):
        return Cause("Unauthorized", "the member does not accept the kubeconfig's credentials")
    reason = "Forbidden" if isinstance(error, Forbidden) else "Unreachable"
    return Cause(reason, str(error) or "no answer from the API server: timed out")
