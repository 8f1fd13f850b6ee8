"""Two control planes, each with its own Pumice, which keep running from one test to the next."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import dataclass

from e2e.support.cluster import Cluster, starting
from e2e.support.reset import Baseline
from pumice_sandbox.members import admit_hub, kubeconfig_secret


class Site:
    """One control plane and its three services. Holds nothing that is tied to an event loop."""

    def __init__(self, control_plane):
        self.control_plane = control_plane

    async def start(self):
        async with starting(self.control_plane) as client:
            self.kubeconfig_for_hub = await admit_hub(self.control_plane, client)
            cluster = Cluster(self.control_plane, client)
            await cluster.start_pumice()
            self._services = cluster.admission, cluster.controllers, cluster.scheduler
            self._baseline = await Baseline.take(client)

    @asynccontextmanager
    async def in_use(self):
        async with self.control_plane.client() as client:
            async with Cluster(self.control_plane, client) as cluster:
                cluster.admission, cluster.controllers, cluster.scheduler = self._services
                yield cluster
            for service in self._services:
                service.show_log()
            await self.revive()
            await self._baseline.restore(client)

    async def revive(self):
        """Start what is not running, and wait until the services are ready."""
        if self.control_plane.processes["kube-apiserver"].exit_code is not None:
            await self.control_plane.start_api_server()
        for handle in self._services:
            if handle.process.exit_code is not None:
                handle.service.relaunch()
            await handle.service.wait_ready()


@dataclass(frozen=True)
class TwoClusters:
    """`hub` and `member` are `Cluster`s with Pumice ready, kubelets running and no node.

    What a test creates is removed after it, and what it stopped is started again. A change to an object that was there
    before, such as the `default` queue, is not undone: make a queue of your own.
    """

    hub: Cluster
    member: Cluster
    _hub_site: Site
    _member_site: Site

    @property
    def member_kubeconfig(self):
        """Bytes, with inline data only, for a user with just the rights `DISPATCH_MEMBER` in the member."""
        return self._member_site.kubeconfig_for_hub

    @property
    def hub_kubeconfig(self):
        """The same for the hub, as a member of itself."""
        return self._hub_site.kubeconfig_for_hub

    async def store_member_kubeconfig(self, name="member"):
        """Put it under the key `kubeconfig` of a Secret in the hub's `volcano-system`."""
        return await self.hub.create(kubeconfig_secret(name, self.member_kubeconfig))

    def stop_member(self):
        """Kill the member's API server. Its data stays, and its services go on running."""
        self.member.control_plane.kill_api_server()

    async def start_member(self):
        """Bring it back at the same address, and wait until its services are ready again."""
        await self._member_site.revive()


async def start_sites(*sites):
    await asyncio.gather(*(site.start() for site in sites))


@asynccontextmanager
async def using_sites(hub_site, member_site):
    # The hub is left first, which stops a test's dispatcher before the member is cleared.
    async with member_site.in_use() as member, hub_site.in_use() as hub:
        yield TwoClusters(hub, member, hub_site, member_site)
