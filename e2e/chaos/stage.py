"""The cluster of a soak: a control plane, too few nodes, some queues, and two replicas of each service."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

from e2e.chaos.accounts import Account
from e2e.chaos.balancer import balancing
from e2e.chaos.replicas import Deployment, Replica
from e2e.chaos.user import User
from e2e.support import GPU, node, queue
from e2e.support.faults import FaultProxy
from pumice.api import kinds
from pumice.api.rights import RIGHTS
from pumice_sandbox.kubelets import Kubelets
from pumice_sandbox.sandbox import wait_for_default_queue
from pumice_sandbox.services import install_crds

NODES = [node(f"n{index}", cpu=16, gpu=gpus) for index, gpus in enumerate((2, 3, 3, 4, 4, 6))]
_QUEUES = [queue("big", 3), queue("capped", capability={GPU: "10"})]
QUEUE_NAMES = ["default", *(each["metadata"]["name"] for each in _QUEUES)]


class Stage:
    def __init__(self, control_plane, client):
        self.control_plane, self.client = control_plane, client
        self.user = User(client)
        self.deployments, self.replicas = {}, []

    @asynccontextmanager
    async def set_up(self):
        """The control plane must be running. The services are not started yet."""
        plane, client = self.control_plane, self.client
        await install_crds(plane, client)
        plane.start_controller_manager()
        for manifest in NODES:
            await client.create(kinds.NODE, manifest)
        async with AsyncExitStack() as stack:
            for service in RIGHTS:
                account, pair = Account(service, plane, client), []
                await account.create()
                for name in "ab":
                    proxy = await stack.enter_async_context(FaultProxy(plane, token_file=account.token_file))
                    pair.append(Replica(service, name, plane, client, proxy))
                self.deployments[service] = Deployment(account, pair)
                self.replicas += pair
            webhooks = [replica.handle.service for replica in self.deployments["admission"].replicas]
            # The first replica registers the webhooks for both.
            webhooks[0].url = await stack.enter_async_context(balancing([each.url for each in webhooks]))
            yield self

    def background_work(self):
        return [Kubelets(self.client).run(), *(replica.run() for replica in self.replicas)]

    async def open(self):
        """Return when jobs can be submitted."""
        await self.recovery()
        scheduler, webhook = (self.deployments[name].replicas[0].handle.service for name in ("scheduler", "admission"))
        await wait_for_default_queue(scheduler, self.client)
        await webhook.register(self.client)
        for manifest in _QUEUES:
            await self.client.create(kinds.QUEUE, manifest)

    async def recovery(self):
        await asyncio.gather(*(deployment.roles() for deployment in self.deployments.values()))

    def restart_controller_manager(self):
        """After an outage, or once a CRD has gone, its garbage collector would otherwise rest for up to a minute."""
        self.control_plane.processes["kube-controller-manager"].kill()
        self.control_plane.start_controller_manager()
