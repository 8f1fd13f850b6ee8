"""The files that the agent sets, as whole numbers that mean the same in both versions of cgroups."""

import mmap
import re
from enum import Enum

from pumice_agent.cgroups.layout import Cgroup, CgroupError, Missing
from pumice_agent.cgroups.tree import Tree

UNLIMITED = 2**62
PERIOD = 100_000
"""The microseconds that a quota is counted over."""

_LEAST_QUOTA, _MOST_QUOTA = 1000, 2**44 - 1
_LEAST_SHARES, _MOST_SHARES, _MOST_WEIGHT = 2, 262144, 10000
_NUMBER = re.compile(r"(max|-?[0-9]{1,20})( [0-9]{1,20})?")


class Knob(Enum):
    """Its file in v1 and in v2, if it has one there."""

    WEIGHT = "cpu.shares", "cpu.weight"
    QUOTA = "cpu.cfs_quota_us", "cpu.max"
    BURST = "cpu.cfs_burst_us", "cpu.max.burst"
    IDLE = "cpu.idle", "cpu.idle"
    CPU_LEVEL = "cpu.qos_level", "cpu.qos_level"
    MEMORY_LIMIT = "memory.limit_in_bytes", "memory.max"
    MEMORY_LEVEL = "memory.qos_level", "memory.qos_level"
    MEMORY_HIGH = "", "memory.high"
    MEMORY_LOW = "", "memory.low"
    MEMORY_MIN = "", "memory.min"
    NETWORK_CLASS = "net_cls.classid", ""

    def file(self, version: int) -> str:
        return self.value[version - 1]

    def holds(self, found: int | None, wanted: int) -> bool:
        """The kernel rounds bytes down to whole pages."""
        return found == wanted or (self in _BYTES and found == wanted - wanted % mmap.PAGESIZE)


_BYTES = (Knob.MEMORY_LIMIT, Knob.MEMORY_HIGH, Knob.MEMORY_LOW, Knob.MEMORY_MIN)


class Knobs:
    """Every method but `has` raises CgroupError."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.version = tree.layout.version

    def has(self, cgroup: Cgroup, knob: Knob) -> bool:
        return bool(file := knob.file(self.version)) and self.tree.has(cgroup, file)

    def get(self, cgroup: Cgroup, knob: Knob) -> int | None:
        """None if the file is empty."""
        if not (file := knob.file(self.version)):
            raise Missing(f"cgroup v{self.version} has no {max(knob.value)}")
        if not (text := self.tree.read(cgroup, file)):
            return None
        if not (match := _NUMBER.fullmatch(text)):
            raise CgroupError(f"{self.tree.path(cgroup, file)} is garbled: {text[:40]!r}")
        if match[1] == "max" or (match[1] == "-1" and knob in (Knob.QUOTA, Knob.MEMORY_LIMIT)):
            return UNLIMITED
        return min(int(match[1]), UNLIMITED)

    def set(self, cgroup: Cgroup, knob: Knob, value: int) -> None:
        if value >= UNLIMITED:
            text = "-1" if self.version == 1 else "max"
        else:
            text = f"{value} {PERIOD}" if knob is Knob.QUOTA and self.version == 2 else str(value)
        self.tree.write(cgroup, knob.file(self.version), text)


def quota_of(millicores: int) -> int:
    return min(max(millicores * PERIOD // 1000, _LEAST_QUOTA), _MOST_QUOTA)


def batch_weight(millicores: int, version: int) -> int:
    return _shares(millicores) if version == 1 else min(max(millicores // 10, 1), _MOST_WEIGHT)


def kubelet_weight(millicores: int, version: int) -> int:
    if version == 1:
        return _shares(millicores)
    return 1 + (_shares(millicores) - _LEAST_SHARES) * (_MOST_WEIGHT - 1) // (_MOST_SHARES - _LEAST_SHARES)


def _shares(millicores: int) -> int:
    return min(max(millicores * 1024 // 1000, _LEAST_SHARES), _MOST_SHARES)
