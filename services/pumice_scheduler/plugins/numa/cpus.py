"""Which CPUs the kubelet's static policy gives a container, and whether its topology policy admits it."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from pumice_scheduler.engine.facts.numa import CpuLayout, Cpus

BEST_EFFORT, RESTRICTED, SINGLE_NUMA_NODE = "best-effort", "restricted", "single-numa-node"


class Assignment(NamedTuple):
    cpus: Cpus
    refused: int | None = None
    """The position of the first container that gets none. `cpus` is then of those before it."""


@lru_cache(maxsize=4096)
def assign(layout: CpuLayout, policy: str, free: Cpus, sizes: tuple[int, ...]) -> Assignment:
    """For containers of these sizes, in order."""
    taken = 0
    for position, size in enumerate(sizes):
        left = free & ~taken
        chosen = narrowest(layout.numa_nodes, left, size)
        if chosen is None or not _admits(layout, policy, len(chosen), size):
            return Assignment(taken, position)
        taken |= take(layout, left & sum(chosen), size)
    return Assignment(taken)


def narrowest(numa_nodes: Sequence[Cpus], free: Cpus, size: int) -> list[Cpus] | None:
    """The fewest NUMA nodes that have so many free CPUs. Among equals, those with the lowest ids."""
    counts = [(each & free).bit_count() for each in numa_nodes]
    if (width := _width(counts, size)) is None:
        return None
    chosen = []
    for index in reversed(range(len(counts))):
        if size > 0 and sum(sorted(counts[:index], reverse=True)[:width]) < size:  # it cannot be done without
            chosen.append(numa_nodes[index])
            size, width = size - counts[index], width - 1
    return chosen


def take(layout: CpuLayout, free: Cpus, size: int) -> Cpus:
    """Whole sockets, whole cores, then threads; of the fullest socket and core first. All, if too few are free."""

    def free_in(cpus: Cpus) -> int:
        return (cpus & free).bit_count()

    sockets = sorted(zip(layout.sockets, layout.cores, strict=True), key=lambda each: free_in(each[0]))
    cores = [core for _, of_socket in sockets for core in sorted(of_socket, key=free_in)]
    taken = 0
    for whole in (*layout.sockets, *cores):
        if whole & free == whole and whole.bit_count() <= size:
            taken, free, size = taken | whole, free & ~whole, size - whole.bit_count()
    for core in cores:
        while size > 0 and (threads := core & free):
            thread = threads & -threads
            taken, free, size = taken | thread, free & ~thread, size - 1
    return taken


@lru_cache(maxsize=64)
def reserved_cpus(layout: CpuLayout, count: int) -> Cpus:
    return take(layout, layout.cpus, count)


def numa_nodes_used(layout: CpuLayout, cpus: Cpus) -> int:
    return sum(1 for each in layout.numa_nodes if each & cpus)


def _admits(layout: CpuLayout, policy: str, width: int, size: int) -> bool:
    if policy == SINGLE_NUMA_NODE:
        return width == 1
    return policy != RESTRICTED or width == _width([each.bit_count() for each in layout.numa_nodes], size)


def _width(counts: Sequence[int], size: int) -> int | None:
    sums = accumulate(sorted(counts, reverse=True))
    return next((width for width, total in enumerate(sums, 1) if total >= size), None)
