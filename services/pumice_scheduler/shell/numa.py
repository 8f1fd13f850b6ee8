"""Deletes the Numatopology of a node that has been deleted: its exporter has gone with it."""

from contextlib import suppress

from pumice.api.kinds import NODE, NUMATOPOLOGY
from pumice.api.objects import Key
from pumice.kube.client import Client
from pumice.kube.errors import Conflict, NotFound
from pumice.runtime.controller import Controller, Result
from pumice_scheduler.engine.facts.numa import NumaReport
from pumice_scheduler.shell.caches import Caches, NodeView
from pumice_scheduler.shell.port import Port


def install(port: Port) -> None:
    port.manager.add(ReportSweeper(port.manager.client, port.caches))


class ReportSweeper(Controller):
    """It acts only on a deletion that it has seen, since a report may well come before its node."""

    def __init__(self, client: Client, caches: Caches) -> None:
        super().__init__("numatopology-cleanup", self._sweep, core=False)
        self._client, self._reports = client, caches.facts[NumaReport]
        self.needs(self._reports, required=False)
        caches.nodes.subscribe(self._node_changed)

    def _node_changed(self, key: Key, _: NodeView | None, new: NodeView | None) -> None:
        if new is None and key in self._reports:
            self.enqueue(key)

    async def _sweep(self, key: Key) -> Result:
        if (report := self._reports.entry(key)) and not await self._exists(key):
            with suppress(Conflict, NotFound):
                await self._client.delete(NUMATOPOLOGY, key, uid=report.uid)
        return Result.done()

    async def _exists(self, node: Key) -> bool:
        """A node also leaves the cache when it stops matching --node-selector."""
        try:
            await self._client.get(NODE, node)
        except NotFound:
            return False
        return True
