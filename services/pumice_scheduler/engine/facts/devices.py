"""The ConfigMaps that describe shared devices. The shell reads them only while the configuration needs them."""

from dataclasses import dataclass
from typing import ClassVar, Self

from pumice.api.kinds import CONFIG_MAP, Kind
from pumice.api.objects import JsonObject
from pumice_scheduler.engine.facts.catalog import Fact, key_of
from pumice_scheduler.engine.messages import Notice
from pumice_scheduler.engine.reasons import Change

CONFIG_KEY = "device-config.yaml"
INVENTORY_LABELS = "mx-consumer-volcano", "mx-consumer-cim"


@dataclass(frozen=True, slots=True)
class DeviceConfigMap(Fact):
    """The device configuration, or a part of MindCluster's inventory of chips."""

    kind: ClassVar[Kind] = CONFIG_MAP
    news: ClassVar[Change] = Change.NODES
    data: dict[str, str]

    @classmethod
    def of(cls, raw: JsonObject) -> Self | None:
        return cls.inventory(raw) or (cls.device_config(raw) if CONFIG_KEY in (raw.get("data") or {}) else None)

    @classmethod
    def device_config(cls, raw: JsonObject) -> Self:
        return cls(key_of(raw), {name: text for name, text in (raw.get("data") or {}).items() if name == CONFIG_KEY})

    @classmethod
    def inventory(cls, raw: JsonObject) -> Self | None:
        labels = raw["metadata"].get("labels") or {}
        is_labelled = any(labels.get(name) == "true" for name in INVENTORY_LABELS)
        return cls(key_of(raw), raw.get("data") or {}) if is_labelled else None


@dataclass(frozen=True, slots=True)
class LockNews(Notice):
    """A node's lock has outlasted the patience of a bind, or such a lock has ended."""

    node: str
    annotation: str
    is_held: bool
