"""Shares GPUs and NPUs card by card. Each mode that is switched on is a part of its own."""

from collections.abc import Iterable

from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.plugin import Plugin
from pumice_scheduler.engine.state import State
from pumice_scheduler.plugins.deviceshare import ascend
from pumice_scheduler.plugins.deviceshare.defrag.plugin import DEFAULT_WEIGHT, Defrag
from pumice_scheduler.plugins.deviceshare.guard import Guard
from pumice_scheduler.plugins.deviceshare.nvidia.modes import shared_cards
from pumice_scheduler.plugins.deviceshare.settings import Settings


class DeviceShare(Plugin):
    def __init__(self, state: State, arguments: Arguments) -> None:
        super().__init__(state, arguments)
        settings = Settings.of(arguments)
        self._parts: list[Plugin] = [Guard(state, arguments, settings)]
        if cards := shared_cards(state, arguments, settings):
            self._parts.append(cards)
        if settings.policy == "defrag":
            self._parts.append(Defrag(state, arguments.integer("deviceshare.ScheduleWeight", DEFAULT_WEIGHT), cards))
        self._parts += ascend.modes(state, arguments, settings)

    def parts(self) -> Iterable[Plugin]:
        return self._parts
