"""Reads the counters of one cgroup. Every function raises CgroupError."""

import re
from collections.abc import Hashable, Sequence

from pumice_agent.cgroups.layout import Cgroup, CgroupError
from pumice_agent.cgroups.tree import Tree

_COUNT = re.compile(r"[0-9]{1,20}")
_STALL = re.compile(r"^some avg10=([0-9]{1,3}(?:\.[0-9]+)?)(?: |$)", re.MULTILINE)
# Volcano's sums, so that watermarks keep their meaning. That of v2 counts shared and kernel memory twice.
_MEMORY_ROWS = {
    1: ("total_cache", "total_rss", "total_swap"),
    2: ("anon", "file", "kernel", "shmem", "slab", "pagetables", "kernel_stack", "percpu", "sock", "vmalloc"),
}


def table(tree: Tree, cgroup: Cgroup, file: str, *required: str, optional: Sequence[str] = ()) -> dict[str, int]:
    """Other rows may have any form, as in some vendors' kernels."""
    rows = dict(line.strip().partition(" ")[::2] for line in tree.read(cgroup, file).splitlines())
    wanted = {name: rows.get(name, "") for name in (*required, *filter(rows.__contains__, optional))}
    if bad := [name for name, text in wanted.items() if not _COUNT.fullmatch(text)]:
        raise CgroupError(f"{tree.path(cgroup, file)} is garbled: it has no number for {bad[0]}")
    if not any(map(_COUNT.fullmatch, rows.values())):
        raise CgroupError(f"{tree.path(cgroup, file)} is garbled")
    return {name: int(text) for name, text in wanted.items()}


def cpu_nanoseconds(tree: Tree, cgroup: Cgroup) -> int:
    if tree.layout.version == 2:
        return table(tree, cgroup, "cpu.stat", "usage_usec")["usage_usec"] * 1000
    if not _COUNT.fullmatch(text := tree.read(cgroup, "cpuacct.usage")):
        raise CgroupError(f"{tree.path(cgroup, 'cpuacct.usage')} is garbled")
    return int(text)


def memory_bytes(tree: Tree, cgroup: Cgroup) -> int:
    """Which rows there are depends on the kernel."""
    if not (stat := table(tree, cgroup, "memory.stat", optional=_MEMORY_ROWS[tree.layout.version])):
        raise CgroupError(f"{tree.path(cgroup, 'memory.stat')} is garbled: it has no amount of memory")
    return sum(stat.values())


def stall_percent(tree: Tree, cgroup: Cgroup, resource: str) -> float:
    """For how much of the last 10 s some task of the cgroup waited for the resource."""
    file = f"{resource}.pressure"
    if not (match := _STALL.search(tree.read(cgroup, file))) or float(match[1]) > 100:
        raise CgroupError(f"{tree.path(cgroup, file)} is garbled")
    return float(match[1])


class Growth:
    """By how much counters grew since the previous sample. One that a sample does not read is forgotten."""

    def __init__(self) -> None:
        self._previous: dict[Hashable, tuple[int, float]] = {}
        self._current: dict[Hashable, tuple[int, float]] = {}

    def next_sample(self) -> None:
        self._previous, self._current = self._current, {}

    def of(self, name: Hashable, count: int, now: float) -> tuple[int, float] | None:
        """The growth and the seconds that it took. None for a counter that is new, or that started again."""
        self._current[name] = count, now
        before, then = self._previous.get(name, (count, now))
        return (count - before, now - then) if count >= before and now > then else None
