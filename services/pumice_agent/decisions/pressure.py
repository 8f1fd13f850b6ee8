"""When the node is under pressure, when it has recovered, and who should go."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pumice.api.colocation_blocks import Evicting
from pumice_agent.measuring.sampler import Use
from pumice_agent.views import PodView

SAMPLES_IN_A_ROW = 6


class Signal(NamedTuple):
    """A call to evict one offline pod."""

    resource: str
    detail: str
    interference: bool = False


def percentages(used: Use, allocatable: Mapping[str, int]) -> Use:
    return {
        resource: None if amount is None or not allocatable[resource] else amount * 100 // allocatable[resource]
        for resource, amount in used.items()
    }


class Watermarks:
    def __init__(self) -> None:
        self.low = False
        """Whether CPU and memory are both known to be at or below their low marks."""
        self._high_samples: Counter[str] = Counter()

    def observe(self, percent: Use, config: Evicting) -> list[Signal]:
        """A sample that is missing neither counts nor restarts the count."""
        marks = {"cpu": (config.cpu_low, config.cpu_high), "memory": (config.memory_low, config.memory_high)}
        self.low = all(use is not None and use <= marks[resource][0] for resource, use in percent.items())
        signals = []
        for resource, use in percent.items():
            if use is not None:
                high = marks[resource][1]
                self._high_samples[resource] = self._high_samples[resource] + 1 if use >= high else 0
                if self._high_samples[resource] >= SAMPLES_IN_A_ROW:
                    signals.append(Signal(resource, f"{use}% is in use, and the high watermark is {high}%"))
        return signals


def victims(pods: Iterable[PodView], signal: Signal, offline: Mapping[str, Use]) -> list[PodView]:
    """In the order to try. Against interference only a pod that is at work can help, and the busiest helps most."""

    def use(pod: PodView, resource: str) -> int:
        return offline.get(pod.uid, {}).get(resource) or 0

    def size(pod: PodView) -> tuple[int, ...]:
        requests = pod.native.request(signal.resource), pod.batch.request(signal.resource)
        used = use(pod, signal.resource)
        return (used, *requests) if signal.interference else (*requests, used)

    candidates = [pod for pod in pods if pod.evictable and (use(pod, "cpu") or not signal.interference)]
    return sorted(sorted(candidates, key=lambda pod: pod.key), key=size, reverse=True)
