"""The webhook's Service, as kube-proxy would run it, through which every review needs a new TLS connection."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

from e2e.support import eventually, manifest, queue
from pumice.api import kinds
from pumice.kube.errors import ApiError
from pumice_admission.registration import ServiceReference, webhook_configurations
from pumice_sandbox.services import SYSTEM_NAMESPACE

NAME = "volcano-admission-service"
HOST = f"{NAME}.{SYSTEM_NAMESPACE}.svc"


class WebhookService:
    def __init__(self, cluster):
        self.endpoints = []
        """The replicas that get connections, in turn."""
        self.connections = Counter()
        self._cluster = cluster
        self._open = {}

    async def __aenter__(self):
        service = manifest(kinds.SERVICE, NAME, namespace=SYSTEM_NAMESPACE, spec={"ports": [{"port": 443}]})
        address = (await self._cluster.create(service))["spec"]["clusterIP"]
        self._server = await asyncio.start_server(self._forward, address, 0)
        self._port = self._server.sockets[0].getsockname()[1]
        await self._cluster.patch(kinds.SERVICE, NAME, {"spec": {"ports": [{"port": self._port}]}}, SYSTEM_NAMESPACE)
        return self

    async def __aexit__(self, *_):
        self._server.close()
        await self._hang_up()

    async def register(self, *paths, ca_bundle=b""):
        reference = ServiceReference(SYSTEM_NAMESPACE, NAME, self._port)
        await self._cluster.create(*webhook_configurations(reference, ca_bundle, paths))

    async def refusal(self):
        """Why /queues/mutate did not act on a new queue, or None if it did."""
        try:
            stored = await self._cluster.client.create(kinds.QUEUE, queue("probe"), query={"dryRun": "All"})
        except ApiError as error:
            return error.message
        finally:
            await self._hang_up()
        return None if "reclaimable" in stored["spec"] else "the webhook was not called"

    async def review_on_each(self):
        for _ in self.endpoints:
            assert await self.refusal() is None

    @asynccontextmanager
    async def refusing_nothing(self):
        """From the first review that succeeds, reviews flow beside the block, and none may fail."""

        async def flow():
            while not done.is_set():
                await self.review_on_each()
                await asyncio.sleep(0.05)
            await self.review_on_each()

        await eventually(self.refusal, equals=None)
        done = asyncio.Event()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(flow())
            yield
            done.set()

    async def _forward(self, from_caller, to_caller):
        replica = self.endpoints[self.connections.total() % len(self.endpoints)]
        self.connections[replica] += 1
        url = urlsplit(replica.service.url)
        from_replica, to_replica = await asyncio.open_connection(url.hostname, url.port)
        self._open[to_caller] = asyncio.current_task()
        answers = asyncio.create_task(_copy(from_replica, to_caller))
        await _copy(from_caller, to_replica)
        answers.cancel()
        to_caller.close()
        to_replica.close()

    async def _hang_up(self):
        """Returns when the API server has closed its end too, so it will not try that connection again."""
        connections, self._open = self._open, {}
        for to_caller in connections:
            if not to_caller.is_closing():
                to_caller.write_eof()
        await asyncio.gather(*connections.values())


async def _copy(reader, writer):
    with suppress(ConnectionError, RuntimeError):  # the latter is for a write after the hang-up
        while data := await reader.read(2**16):
            writer.write(data)
