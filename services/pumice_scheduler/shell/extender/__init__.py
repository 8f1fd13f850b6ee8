"""The extender plugin's counterpart. All but this file is loaded only when the first question comes."""

import asyncio
from typing import TYPE_CHECKING

from pumice.runtime.component import Component, Fault
from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.plugins.extender.questions import Clearance, Question
from pumice_scheduler.plugins.extender.settings import Server, read_settings
from pumice_scheduler.shell.extender import metrics
from pumice_scheduler.shell.port import Port

if TYPE_CHECKING:
    from pumice_scheduler.shell.extender.caller import Caller

__all__ = ["install", "metrics"]


class Extenders(Component):
    kind = "caller"

    def __init__(self, port: Port) -> None:
        super().__init__("extender", core=False)
        self._port = port
        self._caller: Caller | None = None

    async def run(self) -> None:
        try:
            await asyncio.Future()
        finally:
            if self._caller:
                await self._caller.close()

    def faults(self) -> list[Fault]:
        return self._caller.faults() if self._caller else []

    def caller(self) -> "Caller":
        if self._caller is None:
            from pumice_scheduler.shell.extender.caller import Caller

            self._caller = Caller(self._port, self._servers())
        return self._caller

    def reconfigure(self) -> None:
        if self._caller:
            self._caller.serve(self._servers())

    def _servers(self) -> list[Server]:
        entries = (entry for tier in self._port.configuration.current.tiers for entry in tier)
        named = (read_settings(Arguments(entry.name, entry.arguments)) for entry in entries if entry.name == "extender")
        return [settings.server for settings in named if settings]


def install(port: Port) -> None:
    extenders = Extenders(port)
    port.manager.add(extenders)
    port.configuration.listeners.append(extenders.reconfigure)
    port.errands[Question] = lambda question: extenders.caller().take(question)
    port.preparers[Clearance] = lambda pod, node, clearance: extenders.caller().around_bind(pod, node, clearance)
