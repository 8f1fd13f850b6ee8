"""What an exporter reports of its node's CPUs. A set of CPUs is an int, with bit n for CPU n."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, Self

from pumice.api.kinds import NUMATOPOLOGY, Kind
from pumice.api.numatopology import Numatopology
from pumice.api.objects import JsonObject, Key
from pumice.api.resources import parse_resources
from pumice_scheduler.engine.clock import moment
from pumice_scheduler.engine.facts.catalog import Fact
from pumice_scheduler.engine.reasons import Change
from pumice_scheduler.engine.resources import CPU, from_nanos

Cpus = int

MOST_CPUS = 8192
"""Linux's own limit."""
MOST_NUMA_NODES = 64
"""The kubelet's."""
NO_POLICY = "none"

_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")


def parse_cpus(text: str) -> Cpus:
    """A list such as `0-3,8`."""
    cpus = 0
    for item in filter(None, map(str.strip, text.split(","))):
        match = _RANGE.fullmatch(item)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (1, 0)
        if not first <= last < MOST_CPUS:
            raise ValueError(f"{item[:32]!r} is not a CPU or a range of CPUs below {MOST_CPUS}")
        cpus |= (2 << last) - (1 << first)
    return cpus


@dataclass(frozen=True, eq=False, slots=True)
class CpuLayout:
    """Machines that are built alike share one. All is in the order of the ids."""

    cpus: Cpus
    numa_nodes: tuple[Cpus, ...]
    sockets: tuple[Cpus, ...]
    cores: tuple[tuple[Cpus, ...], ...]
    """By socket."""


@lru_cache(maxsize=64)
def layout_of(places: tuple[tuple[str, int, int, int], ...]) -> CpuLayout:
    """From each CPU's id, NUMA node, socket and core."""
    numa_nodes: defaultdict[int, Cpus] = defaultdict(int)
    sockets: defaultdict[int, defaultdict[int, Cpus]] = defaultdict(lambda: defaultdict(int))
    seen = 0
    for name, numa, socket, core in places:
        if (cpu := parse_cpus(name)).bit_count() != 1 or cpu & seen:
            raise ValueError(f"cpuDetail: {name[:32]!r} is not the id of one more CPU")
        seen |= cpu
        numa_nodes[numa] |= cpu
        sockets[socket][core] |= cpu
    if len(numa_nodes) > MOST_NUMA_NODES:
        raise ValueError(f"cpuDetail has more than {MOST_NUMA_NODES} NUMA nodes")
    cores = tuple(_in_order(sockets[socket]) for socket in sorted(sockets))
    return CpuLayout(seen, _in_order(numa_nodes), tuple(map(sum, cores)), cores)


def _in_order(by_id: dict[int, Cpus]) -> tuple[Cpus, ...]:
    return tuple(by_id[each] for each in sorted(by_id))


@dataclass(frozen=True, slots=True)
class NumaReport(Fact):
    """The Numatopology of the node of that name."""

    kind: ClassVar[Kind] = NUMATOPOLOGY
    news: ClassVar[Change] = Change.NONE  # the plugin announces it, so without the plugin it wakes no job
    is_static: bool
    policy: str
    layout: CpuLayout
    allocatable: Cpus | None
    """The CPUs that no container has to itself. None if the report does not say."""
    reserved: int
    """How many the kubelet keeps back."""
    written: float

    @classmethod
    def of(cls, raw: JsonObject) -> Self:
        metadata, spec = raw["metadata"], Numatopology.model_validate(raw).spec
        layout = layout_of(tuple((cpu, at.numa, at.socket, at.core) for cpu, at in sorted(spec.cpu_detail.items())))
        millicores = from_nanos(parse_resources({CPU: spec.res_reserved.get(CPU) or "0"})).get(CPU, 0)
        times = metadata.get("creationTimestamp"), *(each.get("time") for each in metadata.get("managedFields") or ())
        return cls(
            key=Key("", metadata["name"]),
            is_static=spec.policies.get("CPUManagerPolicy") == "static",
            policy=spec.policies.get("TopologyManagerPolicy", "")[:64],
            layout=layout,
            allocatable=parse_cpus(spec.numares[CPU].allocatable) & layout.cpus if CPU in spec.numares else None,
            reserved=max(0, -(-millicores // 1000)),
            written=max(map(moment, times)),
        )

    @property
    def aligns(self) -> bool:
        """Whether the kubelet gives containers CPUs of their own, by NUMA node."""
        return self.is_static and self.policy not in ("", NO_POLICY)


FACTS: tuple[type[Fact], ...] = (NumaReport,)
