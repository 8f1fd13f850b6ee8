"""What the modes of deviceshare have in common."""

from dataclasses import dataclass
from functools import lru_cache

import yaml

from pumice.api.objects import JsonObject, Key
from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.facts.devices import CONFIG_KEY, DeviceConfigMap
from pumice_scheduler.engine.state import State


@dataclass(frozen=True)
class Settings:
    policy: str
    weight: int
    locks_nodes: bool
    config_map: Key

    @classmethod
    def of(cls, arguments: Arguments) -> "Settings":
        return cls(
            arguments.parsed("deviceshare.SchedulePolicy", "", str, "a name"),
            arguments.integer("deviceshare.ScheduleWeight", 0),
            arguments.boolean("deviceshare.NodeLockEnable", False),
            Key(
                arguments.parsed("deviceshare.KnownGeometriesCMNamespace", "kube-system", str, "a name"),
                arguments.parsed("deviceshare.KnownGeometriesCMName", "volcano-vgpu-device-config", str, "a name"),
            ),
        )

    def device_config(self, state: State) -> JsonObject | None:
        """The same object for as long as the text is the same. None if the built-in values apply."""
        found = state.catalog[DeviceConfigMap].of(self.config_map.namespace).get(self.config_map.name)
        return _parsed(found.data[CONFIG_KEY]) if found and CONFIG_KEY in found.data else None


@lru_cache(maxsize=2)
def _parsed(text: str) -> JsonObject | None:
    try:
        content = yaml.safe_load(text)
    except yaml.YAMLError:
        return None
    return content if isinstance(content, dict) else None
