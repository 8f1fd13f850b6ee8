"""The agent's features, and which of them a node's flags, labels and configuration switch on."""

from enum import StrEnum

from pumice.api.colocation_blocks import Blocks


class Feature(StrEnum):
    CPU_QOS = "CPUQoS"
    CPU_BURST = "CPUBurst"
    CPU_THROTTLE = "CPUThrottle"
    MEMORY_QOS = "MemoryQoS"
    MEMORY_QOS_V2 = "MemoryQoSV2"
    NETWORK_QOS = "NetworkQoS"
    OVERSUBSCRIPTION = "OverSubscription"
    EVICTION = "Eviction"
    RESOURCES = "Resources"
    INTERFERENCE = "Interference"


Features = frozenset[Feature]

MEASURING = frozenset({Feature.OVERSUBSCRIPTION, Feature.CPU_THROTTLE, Feature.EVICTION, Feature.INTERFERENCE})
"""Those that act on the node's usage."""


def parse_features(text: str) -> Features:
    """A comma-separated list of `*`, `Name` and `-Name`, or `none`. A name outranks the star."""
    said: dict[str, bool] = {}
    for word in text.replace(",", " ").split():
        name = word.removeprefix("-")
        if word not in ("*", "none") and name not in list(Feature):
            raise ValueError(f"{name!r} is not one of {', '.join(Feature)}")
        said.setdefault(name, name == word)
    return frozenset(feature for feature in Feature if said.get(feature, "*" in said))


def switched_on(settings: Blocks, *, qos_allowed: bool, oversubscription_allowed: bool) -> Features:
    qos = {
        Feature.CPU_QOS: settings.cpu_qos_config.enable,
        Feature.CPU_BURST: settings.cpu_burst_config.enable,
        Feature.MEMORY_QOS: settings.memory_qos_config.enable,
        Feature.MEMORY_QOS_V2: settings.memory_qos_v2_config.enable,
        Feature.NETWORK_QOS: settings.network_qos_config.enable,
        Feature.RESOURCES: True,
    }
    overselling = {
        Feature.OVERSUBSCRIPTION: settings.over_subscription_config.enable,
        Feature.CPU_THROTTLE: settings.cpu_throttling_config.enable,
        Feature.INTERFERENCE: settings.interference_config.enable,
        Feature.EVICTION: True,
    }
    allowed = (qos if qos_allowed else {}) | (overselling if oversubscription_allowed else {})
    return frozenset(feature for feature, on in allowed.items() if on)
