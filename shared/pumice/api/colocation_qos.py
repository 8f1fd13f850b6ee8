"""The QoS levels that a pod's annotation selects."""

from collections.abc import Mapping
from dataclasses import dataclass

from pumice.api.keys import QOS_LEVEL


@dataclass(frozen=True, slots=True)
class QosLevel:
    name: str
    cpu: int

    @property
    def offline(self) -> bool:
        """Whether the pod gives way to the others, and is evicted under pressure."""
        return self.cpu < 0

    @property
    def memory(self) -> int:
        """The level for memory and for the network."""
        return min(self.cpu, 0)

    @property
    def batch_resources_enforced(self) -> bool:
        return self.cpu <= 1


BEST_EFFORT = QosLevel("BE", -1)
UNSET = QosLevel("", 0)
LEVELS = {level.name: level for level in (QosLevel("LC", 2), QosLevel("HLS", 2), QosLevel("LS", 1), BEST_EFFORT)}


def qos_level(annotations: Mapping[str, str]) -> QosLevel:
    """Case matters, and an unknown value counts as none."""
    return LEVELS.get(annotations.get(QOS_LEVEL, ""), UNSET)
