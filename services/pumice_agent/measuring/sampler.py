"""Takes one sample of the node's usage. CPU is the mean since the previous sample, in millicores."""

import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from pumice_agent.cgroups.layout import ALL_PODS, Cgroup
from pumice_agent.cgroups.tree import Tree
from pumice_agent.features import Feature, Features
from pumice_agent.measuring.counters import Growth, cpu_nanoseconds, memory_bytes
from pumice_agent.measuring.host import HostFiles
from pumice_agent.measuring.stalls import StallMeter, Stalls
from pumice_agent.problems import Problems
from pumice_agent.views import BEST_EFFORT, BURSTABLE, GUARANTEED, PodView

Use = Mapping[str, int | None]
"""Of `cpu` and of `memory`."""


@dataclass(frozen=True)
class Sample:
    used: Use
    """By all pods, and by the system if that counts."""
    taken: Use
    """The same, but where CPUs are pinned, online Guaranteed pods count with their requests."""
    online_cpu: int | None = None
    """Outside the besteffort class."""
    offline: Mapping[str, Use] = field(default_factory=dict)
    """By the UID of each offline pod."""
    stalls: Stalls = field(default_factory=dict)
    problems: Problems = field(default_factory=Problems)


class Sampler:
    def __init__(
        self, tree: Tree, host: HostFiles, *, with_system: bool, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._tree, self._host, self._with_system, self._clock = tree, host, with_system, clock
        self._growth = Growth()
        self._stalls = StallMeter(tree)
        self._problems = Problems()

    def sample(self, pods: Sequence[PodView], on: Features, *, pinned: bool, watchful: bool) -> Sample:
        """The first one knows no CPU figures. Stalls are read beside offline pods, or else if `watchful`."""
        self._growth.next_sample()
        self._problems = Problems()
        all_cpu = self._cpu(ALL_PODS)
        system = self._system_cpu(all_cpu)
        cpu, memory = _sum(all_cpu, system), self._node_memory()
        budgeted = Feature.CPU_THROTTLE in on
        best_effort = self._cpu(self._tree.layout.of_class(BEST_EFFORT), optional=not (pinned or budgeted))
        taken = cpu
        if pinned:
            own = sum(pod.native.cpu_request for pod in pods if pod.qos_class == GUARANTEED and not pod.level.offline)
            taken = _sum(own, self._cpu(self._tree.layout.of_class(BURSTABLE)), best_effort, system)
        pods = [pod for pod in pods if not pod.static]
        offline = {
            pod.uid: self._pod_use(pod, needed=Feature.INTERFERENCE in on)
            for pod in pods
            if pod.level.offline and not pod.deleting
        }
        watched = pods if (offline or watchful) and Feature.INTERFERENCE in on else ()
        return Sample(
            used={"cpu": cpu, "memory": memory},
            taken={"cpu": taken, "memory": memory},
            online_cpu=None if all_cpu is None or best_effort is None else max(all_cpu - best_effort, 0),
            offline=offline,
            stalls=self._stalls.measure(watched, self._clock(), self._problems, pinned=pinned, budgeted=budgeted),
            problems=self._problems,
        )

    def _cpu(self, cgroup: Cgroup, *, optional: bool = False) -> int | None:
        with (Problems() if optional else self._problems).noting():
            return self._millicores(cgroup, partial(cpu_nanoseconds, self._tree, cgroup))
        return None

    def _millicores(self, name: Hashable, read_nanoseconds: Callable[[], int]) -> int | None:
        growth = self._growth.of(name, read_nanoseconds(), self._clock())
        return round(growth[0] / growth[1] / 1e6) if growth else None

    def _system_cpu(self, of_pods: int | None) -> int | None:
        if not self._with_system:
            return 0
        with self._problems.noting():
            busy = self._millicores("host", self._host.busy_nanoseconds)
            if busy is not None and of_pods is not None:
                return max(busy - of_pods, 0)
        return None

    def _node_memory(self) -> int | None:
        with self._problems.noting():
            return self._host.memory_in_use() if self._with_system else memory_bytes(self._tree, ALL_PODS)
        return None

    def _pod_use(self, pod: PodView, *, needed: bool) -> Use:
        """Unless it is `needed`, it only breaks ties between victims."""
        use: dict[str, int | None] = {"cpu": None, "memory": None}
        layout = self._tree.layout
        with self._problems.noting(pod, may_be_missing=not needed):
            cgroup = layout.of_pod(pod.qos_class, pod.uid)
            use["cpu"] = self._millicores(cgroup, partial(cpu_nanoseconds, self._tree, cgroup))
        with self._problems.noting(pod, may_be_missing=not needed):
            use["memory"] = memory_bytes(self._tree, layout.of_pod(pod.qos_class, pod.uid))
        return use


def _sum(*parts: int | None) -> int | None:
    return None if None in parts else sum(filter(None, parts))
