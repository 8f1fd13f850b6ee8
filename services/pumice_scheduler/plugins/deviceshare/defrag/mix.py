"""The kinds of GPU pods that have arrived, and how often."""

from collections import Counter, OrderedDict
from collections.abc import Hashable, Mapping
from typing import NamedTuple

from pumice_scheduler.engine.resources import CPU, MEMORY, Resources
from pumice_scheduler.plugins.deviceshare.nvidia.cards import UNLIMITED, Demand, Want

# These bound memory and time. They say nothing about any workload.
MOST_ARRIVALS, MOST_KINDS = 8192, 128
_NEWS_WORTH_A_REVISION = 1 / 4
_FINEST_BITS = 6


class Kind(NamedTuple):
    demand: Demand
    """It has one want."""
    cpu: int
    memory: int

    @classmethod
    def of(cls, demand: Demand, requests: Resources) -> "Kind":
        """Several containers count as one that asks for all their cards, with the largest share of each."""
        largest = max(demand.wants, key=lambda want: (want.percentage or 0, want.memory, want.cores))
        want = Want(
            min(sum(want.cards for want in demand.wants), UNLIMITED),
            largest.memory,
            largest.percentage,
            largest.cores,
        )
        cpu, memory = (min(requests.get(name, 0), UNLIMITED) for name in (CPU, MEMORY))
        return cls(demand._replace(wants=(want,)), cpu, memory)


class Arrivals:
    """The latest pods, each counted once."""

    def __init__(self) -> None:
        self._kinds: OrderedDict[str, Kind] = OrderedDict()
        self._news = self._known_at_revision = 0

    def __contains__(self, uid: str) -> bool:
        return uid in self._kinds

    def add(self, uid: str, kind: Kind) -> None:
        self._kinds[uid] = kind
        self._news += 1
        if len(self._kinds) > MOST_ARRIVALS:
            self._kinds.popitem(last=False)

    def revised_mix(self) -> Mapping[Kind, int] | None:
        """None while little has changed since the last: a new mix has every node scored again."""
        if self._news <= self._known_at_revision * _NEWS_WORTH_A_REVISION:
            return None
        self._news, self._known_at_revision = 0, len(self._kinds)
        return summary(Counter(self._kinds.values()))


def summary(counts: Counter[Kind], most: int = MOST_KINDS) -> Mapping[Kind, int]:
    """Kinds of nearly the same size are merged until few enough are left, so that rare large pods still count."""
    merged = counts
    for bits in range(_FINEST_BITS, -1, -1):
        if len(merged) <= most:
            break
        commonest: dict[Hashable, Kind] = {}
        merged = Counter()
        for kind, count in counts.most_common():
            merged[commonest.setdefault(_roughly(kind, bits), kind)] += count
    return dict(merged.most_common(most))


def _roughly(kind: Kind, bits: int) -> Hashable:
    """A card is shared far more tightly than a node's CPU and memory, so its figures keep more of their digits."""
    (want,) = kind.demand.wants
    of_a_card = (_leading(amount, bits + 3) for amount in (want.memory, want.percentage or 0, want.cores))
    return kind.demand._replace(wants=()), want.cards, *of_a_card, _leading(kind.cpu, bits), _leading(kind.memory, bits)


def _leading(amount: int, bits: int) -> tuple[int, int]:
    dropped = max(0, amount.bit_length() - bits)
    return dropped, amount >> dropped
