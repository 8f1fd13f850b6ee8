"""Shows the faults of HyperNodes in /readyz, in the log and as events."""

import asyncio

import structlog

from pumice.api.kinds import HYPER_NODE
from pumice.api.objects import Key
from pumice.kube.events import EventRecorder, Subject
from pumice.runtime.component import Component, Fault
from pumice_scheduler.engine.network.lookout import NetworkFaults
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


def install(port: Port) -> None:
    health = NetworkHealth(port.manager.events)
    port.manager.add(health)
    port.errands[NetworkFaults] = health.take
