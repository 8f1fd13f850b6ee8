"""The ConfigMaps that describe shared devices. The shell reads them only while the configuration needs them."""

from dataclasses import dataclass
from typing import ClassVar, Self

from pumice.api.kinds import CONFIG_MAP, Kind
from pumice.api.objects import JsonObject
from pumice_scheduler.engine.facts.catalog import Fact, key_of
from pumice_scheduler.engine.reasons import Change

CONFIG_KEY = "device-config.yaml"
INVENTORY_LABELS = "mx-consumer-volcano", "mx-consumer-cim"


@dataclass(frozen=True, slots=True)
class DeviceConfigMap(Fact):
    kind: ClassVar[Kind] = CONFIG_MAP
    news: ClassVar[Change] = Change.NODES
    data: dict[str, str]

    @classmethod
    def of(cls, raw: JsonObject) -> Self | None:
        data, labels = raw.get("data") or {}, raw["metadata"].get("labels") or {}
        if any(labels.get(name) == "true" for name in INVENTORY_LABELS):
            return cls(key_of(raw), data)
        return cls(key_of(raw), {CONFIG_KEY: data[CONFIG_KEY]}) if CONFIG_KEY in data else None
