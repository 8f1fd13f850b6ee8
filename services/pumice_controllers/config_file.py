"""A controller's configuration in one key of a ConfigMap: when it is new, and where its faults are shown."""

import structlog

from pumice.api.kinds import CONFIG_MAP
from pumice.api.objects import Key
from pumice.kube.events import Subject
from pumice.runtime.component import Fault
from pumice_controllers.caches import Caches

log = structlog.get_logger()

FAULTS_SHOWN = 10


class ConfigFile:
    def __init__(self, caches: Caches, config_map: Key, name: str) -> None:
        self.config_map, self.cache = config_map, caches.config_file(config_map, name)
        self.faults: list[Fault] = []
        self._name, self._events = name, caches.manager.events
        self._taken: str | None = None

    def take_if_new(self) -> str | None:
        """An absent one reads as empty."""
        last, self._taken = self._taken, self.cache.get(self.config_map) or ""
        return None if self._taken == last else self._taken

    def report(self, faults: list[str]) -> None:
        """They replace those of the last text."""
        where, shown = f"{self._name} in the ConfigMap {self.config_map}", faults[:FAULTS_SHOWN]
        self.faults = [Fault(f"{where}: {fault}", "correct it; no restart is needed") for fault in shown]
        for fault in shown:
            self.warn("InvalidConfiguration", fault)

    def warn(self, reason: str, fault: str) -> None:
        log.warning("a configuration or one of its sources has a fault", file=self._name, fault=fault)
        if entry := self.cache.entry(self.config_map):
            self._events.warning(Subject(CONFIG_MAP, entry.key, entry.uid), reason, fault)
