"""Where the kubelet puts the cgroups of pods, for either version of cgroups and either driver."""

import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

Cgroup = tuple[str, ...]
"""The folders from the root of all pods down to one cgroup."""

ALL_PODS: Cgroup = ()

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,199}")
_SCOPES = {"containerd": "cri-containerd", "docker": "docker", "cri-o": "crio"}
_CLASS_LEVELS = {"Guaranteed": (), "Burstable": ("burstable",), "BestEffort": ("besteffort",)}


class CgroupError(Exception):
    """A cgroup or a file that cannot be used. The text names it and the cause."""


class Missing(CgroupError):
    """It is not there."""


class Driver(StrEnum):
    SYSTEMD = "systemd"
    CGROUPFS = "cgroupfs"


@dataclass(frozen=True)
class Hints:
    mount: Path
    parents: tuple[str, ...] = ()
    """The kubelet's own --cgroup-root."""
    version: int | None = None
    driver: Driver | None = None


@dataclass(frozen=True)
class Layout:
    mount: Path
    version: int
    driver: Driver
    parents: tuple[str, ...] = ()

    @property
    def root(self) -> tuple[str, ...]:
        """The folders from a hierarchy's top down to the root of all pods."""
        return self._folders(())

    def hierarchy(self, controller: str) -> Path:
        return self.mount / controller if self.version == 1 else self.mount

    def of_class(self, qos_class: str) -> Cgroup:
        return self._folders(_CLASS_LEVELS[qos_class])[len(self.root) :]

    def of_pod(self, qos_class: str, uid: str) -> Cgroup:
        if qos_class not in _CLASS_LEVELS:
            raise CgroupError(f"the QoS class {qos_class[:40]!r} is unknown")
        return self._folders((*_CLASS_LEVELS[qos_class], f"pod{_checked(uid, 'UID')}"))[len(self.root) :]

    def of_container(self, pod: Cgroup, container_id: str) -> list[Cgroup]:
        """The places where it may be, the likeliest first."""
        runtime, _, name = container_id.rpartition("://")
        _checked(name, "container ID")
        if self.driver is Driver.CGROUPFS:
            return [(*pod, name), (*pod, f"crio-{name}")]
        prefixes = sorted(_SCOPES.values(), key=lambda prefix: prefix != _SCOPES.get(runtime))
        return [(*pod, f"{prefix}-{name}.scope") for prefix in prefixes]

    def _folders(self, levels: tuple[str, ...]) -> tuple[str, ...]:
        names = (*self.parents, "kubepods", *levels)
        if self.driver is Driver.CGROUPFS:
            return names
        # A slice is named for all its ancestors, joined by dashes.
        escaped = [name.replace("-", "_") for name in names]
        return tuple("-".join(escaped[: depth + 1]) + ".slice" for depth in range(len(escaped)))


def parse_cgroup_root(text: str) -> tuple[str, ...]:
    """As the kubelet takes it, `/kubelet`, or as systemd shows it, `/kubelet.slice`."""
    names = [name for name in text.split("/") if name]
    if not all(map(_NAME.fullmatch, names)):
        raise ValueError(f"{text!r} is not the path of a cgroup, such as /kubelet")
    if names and names[-1].endswith(".slice"):
        return tuple(names[-1].removesuffix(".slice").split("-"))
    return tuple(names)


def detect(hints: Hints) -> Layout:
    """Raises CgroupError while the kubelet's cgroups are not there."""
    drivers = [hints.driver] if hints.driver else list(Driver)
    try:
        versions = (
            [hints.version] if hints.version else [2] if (hints.mount / "cgroup.controllers").exists() else [1, 2]
        )
        layouts = [Layout(hints.mount, version, driver, hints.parents) for version in versions for driver in drivers]
        if found := [layout for layout in layouts if any(root.is_dir() for root in _roots(layout))]:
            # A change of driver leaves the old root behind, without pods.
            return max(found, key=_count_pods)
    except OSError as error:
        raise CgroupError(f"cannot look into {hints.mount}: {error.strerror}") from None
    raise Missing(f"there are no pods' cgroups at {' or '.join(str(_roots(layout)[0]) for layout in layouts)}")


def _roots(layout: Layout) -> list[Path]:
    return [layout.hierarchy(controller).joinpath(*layout.root) for controller in ("cpu", "memory")]


def _count_pods(layout: Layout) -> int:
    pattern = "pod*" if layout.driver is Driver.CGROUPFS else "*-pod*.slice"
    folders = [_roots(layout)[0].joinpath(*layout.of_class(qos_class)) for qos_class in _CLASS_LEVELS]
    return sum(len(list(folder.glob(pattern))) for folder in folders)


def _checked(name: str, what: str) -> str:
    if not _NAME.fullmatch(name):
        raise CgroupError(f"the {what} {name[:80]!r} cannot name a cgroup")
    return name
