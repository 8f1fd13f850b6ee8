"""How much idle room the node offers as batch resources."""

from collections import deque
from collections.abc import Collection, Mapping, Sequence

from pumice_agent.measuring.sampler import Use

_SAMPLES = 10
_REFRESH_EVERY = 6
_NOTABLE_PERCENT = 10


def weighted_mean(samples: Sequence[int]) -> int:
    """Each sample weighs twice as much as the one before it."""
    return sum(sample << age for age, sample in enumerate(samples)) // ((1 << len(samples)) - 1)


class Offer:
    def __init__(self, ratio: int) -> None:
        self.latest: dict[str, int] = {}
        self.advertised: dict[str, int] | None = None
        """What the Node should show. It follows `latest` only now and then, since each change is a write."""
        self._ratio = ratio
        self._samples = {resource: deque[int](maxlen=_SAMPLES) for resource in ("cpu", "memory")}
        self._reports = 0

    def observe(self, taken: Use, allocatable: Mapping[str, int], types: Collection[str]) -> None:
        for resource, samples in self._samples.items():
            used = taken[resource]
            # Room that cannot be measured is not idle.
            samples.append(0 if used is None else max(allocatable[resource] - used, 0) * self._ratio // 100)
            self.latest[resource] = weighted_mean(samples) if resource in types else 0
        self._reports += 1
        if self.advertised is None or self._reports % _REFRESH_EVERY == 0 or self._moved(self.advertised):
            self.advertised = dict(self.latest)

    def _moved(self, before: Mapping[str, int]) -> bool:
        return any(abs(self.latest[name] - amount) * 100 > amount * _NOTABLE_PERCENT for name, amount in before.items())
