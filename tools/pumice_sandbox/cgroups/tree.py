"""A node's cgroups as folders and files, laid out as the kubelet does for either version and driver.

It shares no code with the agent, so that each checks the other. Folders come and go whole and files are replaced
whole: a reader never meets half of either.
"""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pumice_sandbox.cgroups.files import Counters, Limits, control_files, counter_files, weight_file

GUARANTEED, BURSTABLE, BEST_EFFORT = "Guaranteed", "Burstable", "BestEffort"
DRIVERS = "systemd", "cgroupfs"

_SCOPE_PREFIXES = {"containerd": "cri-containerd", "docker": "docker", "cri-o": "crio"}
# In v1, controllers that are mounted together share a folder, and each has a link to it.
_V1_MOUNTS = {
    "cpu": "cpu,cpuacct",
    "cpuacct": "cpu,cpuacct",
    "memory": "memory",
    "net_cls": "net_cls,net_prio",
}


@dataclass(frozen=True)
class Cgroup:
    """With no field it is the root of all pods; each further field is one level down."""

    qos_class: str = ""
    pod_uid: str = ""
    container_id: str = ""
    """As in a pod's status: `containerd://…`."""

    def container(self, container_id: str) -> "Cgroup":
        return replace(self, container_id=container_id)


ALL_PODS = Cgroup()


class CgroupTree:
    def __init__(self, sys_fs: Path, version: int = 2, driver: str = "systemd") -> None:
        """`sys_fs` stands for /sys/fs. Nothing is written until `create`."""
        self.sys_fs = sys_fs
        self.version = version
        self.driver = driver
        self.root = sys_fs / "cgroup"
        self._staging = sys_fs / "staging"
        self._mounts = sorted(set(_V1_MOUNTS.values())) if version == 1 else [""]

    def create(self, cpu: int, memory: int) -> None:
        """The cgroups of a node without pods, which has so many millicores and bytes."""
        for mount in self._mounts:
            (self.root / mount).mkdir(parents=True)
        if self.version == 2:
            self.put(self.root / "cgroup.controllers", "cpu memory")
        else:
            for controller, mount in _V1_MOUNTS.items():
                if controller != mount:
                    (self.root / controller).symlink_to(mount)
        self.add(ALL_PODS, Limits(cpu_request=cpu, memory_limit=memory))
        self.add(Cgroup(BURSTABLE), Limits())
        self.add(Cgroup(BEST_EFFORT), Limits())

    def add(self, cgroup: Cgroup, limits: Limits) -> None:
        """A pod's cgroup must be added before its containers'."""
        files = control_files(self.version, limits) | counter_files(self.version, Counters())
        for mount in self._mounts:
            self._staging.mkdir()
            for name, text in files.items():
                if self._mount_of(name) == mount:
                    (self._staging / name).write_text(f"{text}\n")
            self._staging.rename(self.root / mount / self._relative(cgroup))

    def remove(self, cgroup: Cgroup) -> None:
        """With all below it."""
        for mount in self._mounts:
            shutil.rmtree((self.root / mount / self._relative(cgroup)).rename(self._staging))

    def path(self, cgroup: Cgroup, file: str) -> Path:
        return self.root / self._mount_of(file) / self._relative(cgroup) / file

    def read(self, cgroup: Cgroup, file: str) -> str:
        return self.path(cgroup, file).read_text().strip()

    def write(self, cgroup: Cgroup, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            self.put(self.path(cgroup, name), text)

    def set_counters(self, cgroup: Cgroup, counters: Counters) -> None:
        """Of this cgroup alone: those above it are not summed."""
        self.write(cgroup, counter_files(self.version, counters))

    def set_cpu_request(self, cgroup: Cgroup, millicores: int) -> None:
        self.write(cgroup, weight_file(self.version, millicores))

    def put(self, path: Path, text: str) -> None:
        replace_file(path, f"{text}\n", self._staging)

    def _mount_of(self, file: str) -> str:
        return _V1_MOUNTS[file.partition(".")[0]] if self.version == 1 else ""

    def _relative(self, cgroup: Cgroup) -> Path:
        levels = ["kubepods"]
        if cgroup.qos_class not in ("", GUARANTEED):
            levels.append(cgroup.qos_class.lower())
        if cgroup.pod_uid:
            levels.append(f"pod{cgroup.pod_uid}")
        runtime, _, container = cgroup.container_id.partition("://")
        if self.driver == "cgroupfs":
            return Path(*levels, container)
        # A slice is named for all its ancestors, with dashes between them, so a name's own dashes become underscores.
        names = [level.replace("-", "_") for level in levels]
        slices = ["-".join(names[: depth + 1]) + ".slice" for depth in range(len(names))]
        return Path(*slices, container and f"{_SCOPE_PREFIXES[runtime]}-{container}.scope")


def replace_file(path: Path, text: str, staging: Path) -> None:
    staging.write_text(text)
    staging.replace(path)
