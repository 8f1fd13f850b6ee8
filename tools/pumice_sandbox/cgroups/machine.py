"""A simulated node's disk, and the kubelet's and the kernel's work on its cgroups."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pumice.api.quantity import NANOS_PER_MILLI, nanos, value
from pumice_sandbox.cgroups.files import Limits
from pumice_sandbox.cgroups.group import Group
from pumice_sandbox.cgroups.pods import PodCgroups
from pumice_sandbox.cgroups.sharing import Claim, share_cpu
from pumice_sandbox.cgroups.tree import ALL_PODS, BEST_EFFORT, BURSTABLE, Cgroup, CgroupTree, replace_file
from pumice_sandbox.nodes import NodeShape
from pumice_sandbox.usage import Usage

NODES_FOLDER = "nodes"  # of a workspace, which holds each node's disk
SYS_FS, PROC, KUBELET_ROOT = "sys/fs", "proc", "var/lib/kubelet"
_JIFFIES_IN_A_SECOND = 100


class Machine:
    def __init__(self, disk: Path, shape: NodeShape, version: int = 2, driver: str = "systemd") -> None:
        """Writes the files of a node without pods into `disk`, which stands for its root folder."""
        self.disk = disk
        self.tree = CgroupTree(disk / SYS_FS, version, driver)
        millicores = nanos(shape.cpu) // NANOS_PER_MILLI
        self.cores, self.memory = millicores / 1000, value(shape.memory)
        self.tree.create(millicores, self.memory)
        self._classes = {Cgroup(name): Group(self.tree, Cgroup(name)) for name in (BURSTABLE, BEST_EFFORT)}
        self.all_pods = Group(self.tree, ALL_PODS, dict(self._classes))
        self._burstable_requests: dict[Cgroup, int] = {}
        self.uptime = 0.0
        self._proc: dict[str, str] = {}
        for folder in (PROC, KUBELET_ROOT):
            (disk / folder).mkdir(parents=True, exist_ok=True)
        (disk / KUBELET_ROOT / "cpu_manager_state").write_text('{"policyName":"none"}')
        self._write_proc()

    def run(self, pod: PodCgroups, restarts: int, usage: Usage) -> Group:
        """Make the cgroups of this run of its containers, and set what those use, in equal parts."""
        parent = self._parent_of(pod)
        if pod.cgroup not in parent.children:
            self._add(parent, pod.cgroup, pod.limits)
            self._set_request(pod, pod.limits.cpu_request)
        group = parent.children[pod.cgroup]
        wanted = {pod.cgroup.container(pod.container_id(name, restarts)): limits for name, limits in pod.containers}
        for ended in group.children.keys() - wanted.keys():
            self._remove(group, ended)
        each = replace(usage, cpu=usage.cpu / len(wanted), memory=usage.memory / len(wanted))
        for cgroup, limits in wanted.items():
            if cgroup not in group.children:
                self._add(group, cgroup, limits)
            group.children[cgroup].usage, group.children[cgroup].offline = each, pod.offline
        return group

    def end(self, pod: PodCgroups) -> None:
        parent = self._parent_of(pod)
        if pod.cgroup in parent.children:
            self._remove(parent, pod.cgroup)
            self._set_request(pod, 0)

    def advance(self, seconds: float) -> None:
        self.uptime += seconds
        claim = self.all_pods.claim()
        shares = share_cpu(claim, self.cores)
        offline = [group for group in _walk(self.all_pods) if group.offline]
        wanted = sum(group.usage.cpu for group in offline)
        offline_pace = wanted and sum(shares[group.cgroup] for group in offline) / wanted
        _count(self.all_pods, claim, shares, offline_pace, seconds)
        self._write_proc()

    def _parent_of(self, pod: PodCgroups) -> Group:
        return self._classes.get(Cgroup(pod.cgroup.qos_class), self.all_pods)

    def _add(self, parent: Group, cgroup: Cgroup, limits: Limits) -> None:
        self.tree.add(cgroup, limits)
        parent.children[cgroup] = Group(self.tree, cgroup)

    def _remove(self, parent: Group, cgroup: Cgroup) -> None:
        del parent.children[cgroup]
        self.tree.remove(cgroup)

    def _set_request(self, pod: PodCgroups, millicores: int) -> None:
        """The kubelet gives the Burstable class the weight of all its pods."""
        if pod.cgroup.qos_class == BURSTABLE:
            self._burstable_requests.pop(pod.cgroup, None)
            if millicores:
                self._burstable_requests[pod.cgroup] = millicores
            self.tree.set_cpu_request(Cgroup(BURSTABLE), sum(self._burstable_requests.values()))

    @property
    def idle_cpu_seconds(self) -> float:
        return max(self.cores * self.uptime - self.all_pods.counters.cpu_seconds, 0)

    @property
    def free_memory(self) -> int:
        """Nothing but pods runs on the node."""
        return max(self.memory - self.all_pods.counters.memory, 0)

    def _write_proc(self) -> None:
        seconds = self.all_pods.counters.cpu_seconds, self.idle_cpu_seconds
        busy, idle = (round(each * _JIFFIES_IN_A_SECOND) for each in seconds)
        amounts = {"MemTotal": self.memory, "MemFree": self.free_memory, "MemAvailable": self.free_memory}
        for name, text in (
            ("stat", f"cpu  {busy} 0 0 {idle} 0 0 0 0 0 0\n"),
            ("meminfo", "".join(f"{name}: {amount // 1024} kB\n" for name, amount in amounts.items())),
        ):
            if text != self._proc.get(name):
                replace_file(self.disk / PROC / name, text, self.disk / "staging")
                self._proc[name] = text


def _walk(group: Group) -> Iterator[Group]:
    yield group
    for child in group.children.values():
        yield from _walk(child)


def _count(
    group: Group, claim: Claim, shares: dict[Cgroup, float], offline_pace: float, seconds: float
) -> tuple[float, float]:
    """Returns the parts of the time in which something in the group waited for CPU, and for memory."""
    usage, cores, memory = group.usage, shares[group.cgroup], group.allowed_memory()
    starved = usage.cpu and 1 - cores / usage.cpu
    disturbed = (usage.stall + usage.interference * offline_pace) / 100
    cpu_stall, memory_stall = min(starved + disturbed, 1), usage.memory and 1 - memory / usage.memory
    for child, its_claim in zip(group.children.values(), claim.children, strict=True):
        below = _count(child, its_claim, shares, offline_pace, seconds)
        cpu_stall, memory_stall = max(cpu_stall, below[0]), max(memory_stall, below[1])
        memory += child.counters.memory
    group.count(seconds, claim, cores, round(memory), (cpu_stall, memory_stall))
    return cpu_stall, memory_stall
