"""To be written."""

from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.plugin import Plugin
from pumice_scheduler.engine.state import State
from pumice_scheduler.plugins.deviceshare.settings import Settings


def modes(state: State, arguments: Arguments, settings: Settings) -> list[Plugin]:
    return []
