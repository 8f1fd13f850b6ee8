"""Connects what deviceshare needs of the cluster to the rest of the shell."""

from collections.abc import Iterable

from pumice.runtime.component import Fault
from pumice_scheduler.engine.configuration import Entry
from pumice_scheduler.plugins.deviceshare.grants import DeviceGrant
from pumice_scheduler.shell.devices import nvidia_series
from pumice_scheduler.shell.devices.config_maps import ConfigMaps, sources_of
from pumice_scheduler.shell.devices.turns import Turns
from pumice_scheduler.shell.port import Port


class DeviceService:
    def __init__(self, port: Port) -> None:
        self._config_maps = ConfigMaps(port.manager.client, port.tell)
        self._turns = Turns(port.manager.client, port.tell)
        port.preparers[DeviceGrant] = self._turns.prepare
        nvidia_series.install(port)

    def configure(self, plugins: Iterable[Entry]) -> None:
        self._config_maps.want(frozenset(source for plugin in plugins for source in sources_of(plugin)))

    async def run(self) -> None:
        try:
            await self._config_maps.run()
        finally:
            self._turns.stop()

    def faults(self) -> list[Fault]:
        return self._config_maps.faults()
