"""Lets a web service take part in scheduling. The plugin only puts questions: `shell/extender` does the calling."""

from collections.abc import Iterable

from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.plugin import Plugin
from pumice_scheduler.engine.state import State
from pumice_scheduler.plugins.extender.settings import read_settings


class Extender(Plugin):
    def __init__(self, state: State, arguments: Arguments) -> None:
        super().__init__(state, arguments)
        self.settings = read_settings(arguments)
        if self.settings and state.is_simulated:
            text = "is not called in a simulation: the result is as if the extender agreed to everything"
            arguments.remark("extender.urlPrefix", text)

    def overlooks(self) -> Iterable[str]:
        return [name for name, is_ignored in self.settings.managed.items() if is_ignored] if self.settings else ()

    def parts(self) -> Iterable[Plugin]:
        if not self.settings or self.state.is_simulated:
            return ()
        # The shell reads the settings of this package at every start, and should not pay for the rest.
        from pumice_scheduler.plugins.extender.clerk import parts_for

        return parts_for(self.state, self.settings)
