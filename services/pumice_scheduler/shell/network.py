"""Shows the faults of HyperNodes in /readyz, in the log and as events, and notes on each group where its pods are."""

import asyncio
from contextlib import suppress

import structlog

from pumice.api.kinds import HYPER_NODE, POD_GROUP
from pumice.api.objects import Key
from pumice.kube.errors import NotFound
from pumice.kube.events import EventRecorder, Subject
from pumice.runtime.component import Component, Fault
from pumice.runtime.controller import Controller, Result
from pumice_scheduler.engine.group_info import ALLOCATED_HYPER_NODE
from pumice_scheduler.engine.network.lookout import NetworkFaults, Whereabouts
from pumice_scheduler.shell.port import Port

log = structlog.get_logger()

_MOST_SHOWN = 20
_HINT = "correct the HyperNode; meanwhile the rest of the tree is used"


class NetworkHealth(Component):
    kind = "reporter"

    def __init__(self, events: EventRecorder) -> None:
        super().__init__("network-topology", core=False)
        self._events, self._latest = events, NetworkFaults((), {})

    async def run(self) -> None:
        await asyncio.Future()

    def faults(self) -> list[Fault]:
        return [Fault(each.message, _HINT) for each in self._latest.faults[:_MOST_SHOWN]]

    def take(self, news: NetworkFaults) -> None:
        known, self._latest = set(self._latest.faults), news
        for fault in [each for each in news.faults if each not in known][:_MOST_SHOWN]:
            log.warning("a HyperNode has a fault", fault=fault.message)
            subject = Subject(HYPER_NODE, Key("", fault.hyper_node), news.uids[fault.hyper_node])
            self._events.warning(subject, fault.reason, fault.message)


class WhereaboutsWriter:
    def __init__(self, port: Port) -> None:
        self._client, self._groups = port.manager.client, port.caches.groups
        self._unwritten: dict[Key, Whereabouts] = {}
        self.controller = Controller("podgroup-hypernode", self._write)
        self.controller.needs(self._groups)

    def take(self, news: Whereabouts) -> None:
        self._unwritten[news.group.key] = news
        self.controller.enqueue(news.group.key)

    async def _write(self, key: Key) -> Result:
        news, entry = self._unwritten.get(key), self._groups.entry(key)
        if news and entry and entry.uid == news.group.uid:
            metadata = {"uid": entry.uid, "annotations": {ALLOCATED_HYPER_NODE: news.hyper_node or None}}
            with suppress(NotFound):
                await self._client.patch(POD_GROUP, key, {"metadata": metadata})
        if self._unwritten.get(key) is news:
            self._unwritten.pop(key, None)
        return Result.done()


def install(port: Port) -> None:
    health, writer = NetworkHealth(port.manager.events), WhereaboutsWriter(port)
    port.manager.add(health)
    port.manager.add(writer.controller)
    port.errands.update({NetworkFaults: health.take, Whereabouts: writer.take})
