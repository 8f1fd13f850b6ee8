"""How long online pods wait for CPU and memory, less what their own limits explain."""

import math
from collections.abc import Sequence
from contextlib import suppress

from pumice_agent.cgroups.layout import Cgroup, Missing
from pumice_agent.cgroups.tree import Tree
from pumice_agent.measuring.counters import Growth, stall_percent, table
from pumice_agent.problems import Problems
from pumice_agent.views import BEST_EFFORT, GUARANTEED, PodView

Stalls = dict[tuple[str, str], float | None]
"""Percentages by pod UID and resource."""

_AVERAGING_SECONDS = 10.0


class StallMeter:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._growth = Growth()
        self._own: dict[tuple[str, str], tuple[float, float]] = {}

    def measure(
        self, pods: Sequence[PodView], now: float, problems: Problems, *, pinned: bool, budgeted: bool
    ) -> Stalls:
        """A BestEffort pod counts only if its level says that it is online, and no budget of its class stalls it."""
        self._growth.next_sample()
        earlier, self._own = self._own, {}
        stalls: Stalls = {}
        for pod in pods:
            if pod.level.offline or pod.deleting or (pod.qos_class == BEST_EFFORT and (budgeted or not pod.level.cpu)):
                continue
            for resource, explain in (("cpu", self._at_cpu_limit), ("memory", self._at_memory_limit)):
                if resource == "cpu" and pinned and _has_own_cores(pod):
                    continue
                name = pod.uid, resource
                stalls[name] = None
                with problems.noting(pod):
                    cgroup = self._tree.layout.of_pod(pod.qos_class, pod.uid)
                    stall = stall_percent(self._tree, cgroup, resource)
                    if (own := explain(pod, cgroup, now)) is not None:
                        # The kernel's average remembers a stall for a while, and so must its explanation.
                        before, then = earlier.get(name, (0.0, now))
                        own = max(own, before * math.exp((then - now) / _AVERAGING_SECONDS))
                        self._own[name] = own, now
                        stalls[name] = max(stall - own, 0.0)
        return stalls

    def _at_cpu_limit(self, pod: PodView, cgroup: Cgroup, now: float) -> float | None:
        """The percentage of periods in which a quota of its own ran out. A pod's figures leave out its containers'."""
        limited = [cgroup] if pod.native.cpu_limit or pod.batch.cpu_limit else []
        for container in pod.containers:
            if container.id and (container.native.cpu_limit or container.batch.cpu_limit):
                with suppress(Missing):
                    limited.append(self._tree.find_container(cgroup, container.id))
        shares: list[float | None] = []
        for each in limited:
            periods, throttled = (self._grown(each, "cpu.stat", now, row) for row in ("nr_periods", "nr_throttled"))
            shares.append(None if periods is None or throttled is None else 100 * throttled / max(periods, 1))
        return None if None in shares else sum(filter(None, shares))

    def _at_memory_limit(self, pod: PodView, cgroup: Cgroup, now: float) -> float | None:
        """All of the stall, if the pod or a container reached memory.high or memory.max."""
        hits = self._grown(cgroup, "memory.events", now, "high", "max")
        return None if hits is None else 100.0 * bool(hits)

    def _grown(self, cgroup: Cgroup, file: str, now: float, *rows: str) -> int | None:
        try:
            counts = table(self._tree, cgroup, file, optional=rows)
        except Missing:
            return 0
        growth = self._growth.of((cgroup, rows), sum(counts.values()), now)
        return growth[0] if growth else None


def _has_own_cores(pod: PodView) -> bool:
    """Where the kubelet pins CPUs. There it waits for its own threads alone."""
    return pod.qos_class == GUARANTEED and any(each.native.cpu_request % 1000 == 0 for each in pod.containers)
