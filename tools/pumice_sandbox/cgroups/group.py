"""One cgroup in use: it obeys its control files, and counts."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from math import exp, inf

from pumice_sandbox.cgroups.files import PERIOD_MICROSECONDS, Counters, Stall, counter_files
from pumice_sandbox.cgroups.sharing import Claim
from pumice_sandbox.cgroups.tree import Cgroup, CgroupTree
from pumice_sandbox.usage import Usage

_STALL_WINDOWS = 10, 60, 300
_IDLE_WEIGHTS = {1: 3.0, 2: 0.3}  # Linux's 3 against the usual 1024, in each version's unit


@dataclass
class Group:
    tree: CgroupTree
    cgroup: Cgroup
    children: dict[Cgroup, "Group"] = field(default_factory=dict)
    usage: Usage = field(default_factory=Usage)  # only a container has any
    offline: bool = False
    counters: Counters = field(default_factory=Counters)
    _controls: dict[str, float] = field(default_factory=dict)
    _shown: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._path = cache(partial(self.tree.path, self.cgroup))  # building a path costs more than reading its file

    def claim(self) -> Claim:
        children = [child.claim() for child in self.children.values()]
        if not (self.usage.cpu or any(child.wanted for child in children)):
            return Claim(self.cgroup, children=children)
        version = self.tree.version
        quota, weight = ("cpu.cfs_quota_us", "cpu.shares") if version == 1 else ("cpu.max", "cpu.weight")
        return Claim(
            self.cgroup,
            self.usage.cpu,
            children,
            quota=self._control(quota, inf) / PERIOD_MICROSECONDS,
            weight=_IDLE_WEIGHTS[version] if self._control("cpu.idle", 0) else self._control(weight, 1),
        )

    def allowed_memory(self) -> float:
        files = ("memory.limit_in_bytes",) if self.tree.version == 1 else ("memory.max", "memory.high")
        return self.usage.memory and min(self.usage.memory, *(self._control(file, inf) for file in files))

    def count(self, seconds: float, claim: Claim, cores: float, memory: int, stalls: tuple[float, float]) -> None:
        """`stalls` are the parts of the time, from 0 to 1, that it waited for CPU and for memory."""
        before, withheld = self.counters, claim.wanted - claim.allowed
        self.counters = Counters(
            cpu_seconds=before.cpu_seconds + cores * seconds,
            busy_seconds=before.busy_seconds + (seconds if claim.wanted and claim.quota < inf else 0),
            throttling_seconds=before.throttling_seconds + (seconds if withheld else 0),
            withheld_cpu_seconds=before.withheld_cpu_seconds + withheld * seconds,
            memory=memory,
            cpu_stall=stalled(before.cpu_stall, stalls[0], seconds),
            memory_stall=stalled(before.memory_stall, stalls[1], seconds),
        )
        if self.counters != before:
            files = counter_files(self.tree.version, self.counters)
            for name, text in files.items() - self._shown.items():
                self.tree.put(self._path(name), text)
            self._shown = files

    def _control(self, file: str, unset: float) -> float:
        """Linux would refuse a bad value, and never show a file that is being written: the last good value holds."""
        with suppress(OSError, ValueError, IndexError):
            word = self._path(file).read_bytes().split()[0]
            self._controls[file] = unset if word == b"max" or int(word) <= 0 else min(int(word), 2**63)
        return self._controls.get(file, unset)


def stalled(before: Stall, part: float, seconds: float) -> Stall:
    """After so many more seconds, in which it waited for that part of the time."""
    averages = tuple(
        100 * part + (average - 100 * part) * exp(-seconds / window)
        for average, window in zip(before.averages, _STALL_WINDOWS, strict=True)
    )
    return Stall(averages, before.seconds + part * seconds)
