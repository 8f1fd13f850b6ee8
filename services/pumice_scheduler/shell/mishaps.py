"""Shows in the log, in /readyz and in a metric that an outside plugin or action has raised."""

import asyncio
import math
import time

import structlog
from prometheus_client import Counter

from pumice.runtime.component import Component, Fault
from pumice.runtime.metrics import LEADER_REGISTRY
from pumice_scheduler.engine.outside.guard import Mishap
from pumice_scheduler.shell.port import Port

log = structlog.get_logger()

_SHOWN_SECONDS, _QUIET_SECONDS = 300.0, 60.0
_HINT = "correct its package, or take it out of the configuration; the log has the traceback"
_FAILURES = Counter(
    "pumice_extension_failures",
    "Cycles in which a method of a plugin or action from another package raised",
    ["extension"],
    registry=LEADER_REGISTRY,
)


class Mishaps(Component):
    kind = "reporter"

    def __init__(self) -> None:
        super().__init__("extensions", core=False)
        self._latest: dict[str, tuple[float, str]] = {}
        self._logged: dict[str, float] = {}

    async def run(self) -> None:
        await asyncio.Future()

    def take(self, mishap: Mishap) -> None:
        now = time.monotonic()
        self._latest[mishap.culprit] = now, mishap.message
        _FAILURES.labels(mishap.culprit).inc()
        if now - self._logged.get(mishap.culprit, -math.inf) >= _QUIET_SECONDS:
            self._logged[mishap.culprit] = now
            log.error("an extension failed", error=mishap.message, traceback=mishap.trace)

    def faults(self) -> list[Fault]:
        since = time.monotonic() - _SHOWN_SECONDS
        return [Fault(message, _HINT) for at, message in self._latest.values() if at > since]

    def forget(self) -> None:
        self._latest.clear()
        self._logged.clear()


def install(port: Port) -> None:
    mishaps = Mishaps()
    port.manager.add(mishaps)
    port.errands[Mishap] = mishaps.take
    port.configuration.listeners.append(mishaps.forget)
