"""The shell's part of deviceshare. Nothing of it is loaded until a configuration lists that plugin."""

import asyncio
from typing import TYPE_CHECKING

from pumice.runtime.component import Component, Fault
from pumice_scheduler.shell.port import Port

if TYPE_CHECKING:
    from pumice_scheduler.shell.devices.service import DeviceService


def install(port: Port) -> None:
    port.manager.add(SharedDevices(port))


class SharedDevices(Component):
    kind = "reader"

    def __init__(self, port: Port) -> None:
        super().__init__("shared-devices", core=False)
        self._port = port
        self._service: DeviceService | None = None
        self._is_loaded = asyncio.Event()
        port.configuration.listeners.append(self._configure)
        self._configure()

    async def run(self) -> None:
        await self._is_loaded.wait()
        assert self._service
        await self._service.run()

    def faults(self) -> list[Fault]:
        return self._service.faults() if self._service else []

    def _configure(self) -> None:
        tiers = self._port.configuration.current.tiers
        plugins = [entry for tier in tiers for entry in tier if entry.name == "deviceshare"]
        if plugins and not self._service:
            from pumice_scheduler.shell.devices.service import DeviceService

            self._service = DeviceService(self._port)
            self._is_loaded.set()
        if self._service:
            self._service.configure(plugins)
