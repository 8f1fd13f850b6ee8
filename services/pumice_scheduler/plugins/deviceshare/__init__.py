"""Shares GPUs and NPUs card by card. Each mode that is switched on is a part of its own."""

from collections.abc import Iterable

from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.plugin import Plugin
from pumice_scheduler.engine.state import State
from pumice_scheduler.plugins.deviceshare import ascend, nvidia
from pumice_scheduler.plugins.deviceshare.settings import Settings


class DeviceShare(Plugin):
    def __init__(self, state: State, arguments: Arguments) -> None:
        super().__init__(state, arguments)
        settings = Settings.of(arguments)
        self._modes = [*nvidia.modes(state, arguments, settings), *ascend.modes(state, arguments, settings)]

    def parts(self) -> Iterable[Plugin]:
        return self._modes
