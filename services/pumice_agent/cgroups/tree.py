"""The only way to a cgroup's files. It cannot leave the pods' cgroups, and it creates nothing."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pumice_agent.cgroups.layout import Cgroup, CgroupError, Layout, Missing

_MOST_BYTES = 65536
# Also of an open file whose cgroup was removed, and of a pressure file where the kernel was booted without PSI.
_ABSENT = (errno.ENOENT, errno.ENODEV, errno.EOPNOTSUPP)
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_CLOEXEC
_FILE = os.O_NOFOLLOW | os.O_NONBLOCK | os.O_CLOEXEC


class Tree:
    """Only the way to a hierarchy may hold links, as v1's `cpu` is one. Below it each folder is opened by itself."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._root = layout.root

    def path(self, cgroup: Cgroup, file: str) -> Path:
        """For messages."""
        return self._hierarchy(cgroup, file).joinpath(*self._root, *cgroup, file)

    def exists(self, cgroup: Cgroup) -> bool:
        return self.has(cgroup, "") or (self.layout.version == 1 and self._has(cgroup, "", "memory"))

    def has(self, cgroup: Cgroup, file: str) -> bool:
        """What is there but cannot be used counts, so that using it tells why not."""
        return self._has(cgroup, file, _controller(file))

    def find_container(self, pod: Cgroup, container_id: str) -> Cgroup:
        places = self.layout.of_container(pod, container_id)
        if found := next(filter(self.exists, places), None):
            return found
        raise Missing(f"{self.path(places[0], '')} is missing")

    def read(self, cgroup: Cgroup, file: str) -> str:
        with self._explaining("read", cgroup, file), self._open(cgroup, file, os.O_RDONLY) as descriptor:
            return os.read(descriptor, _MOST_BYTES).decode("ascii", "replace").strip()

    def write(self, cgroup: Cgroup, file: str, text: str) -> None:
        if not cgroup:
            raise CgroupError(f"{self.path(cgroup, file)} is the kubelet's alone")
        # The value is left out of an error, which would else be a new one at every sample.
        with self._explaining("write", cgroup, file), self._open(cgroup, file, os.O_WRONLY | os.O_TRUNC) as descriptor:
            os.write(descriptor, text.encode())

    def _has(self, cgroup: Cgroup, file: str, controller: str) -> bool:
        try:
            with self._folder(self.layout.hierarchy(controller), cgroup) as folder:
                os.stat(file or ".", dir_fd=folder, follow_symlinks=False)
        except OSError as error:
            return not isinstance(error, FileNotFoundError)
        return True

    def _hierarchy(self, cgroup: Cgroup, file: str) -> Path:
        # Nearly everywhere cpuacct is mounted together with cpu.
        if self.layout.version == 1 and file.startswith("cpuacct.") and not self._has(cgroup, file, "cpu"):
            return self.layout.hierarchy("cpuacct")
        return self.layout.hierarchy(_controller(file))

    @contextmanager
    def _open(self, cgroup: Cgroup, file: str, flags: int) -> Iterator[int]:
        with self._folder(self._hierarchy(cgroup, file), cgroup) as folder:
            found = os.stat(_one_step(file), dir_fd=folder, follow_symlinks=False)
            if not stat.S_ISREG(found.st_mode) or found.st_nlink > 1:
                raise OSError(0, "not a plain file")
            descriptor = os.open(file, flags | _FILE, dir_fd=folder)
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    @contextmanager
    def _folder(self, hierarchy: Path, cgroup: Cgroup) -> Iterator[int]:
        folder = os.open(hierarchy, _FOLDER)
        try:
            for name in (*self._root, *cgroup):
                above, folder = folder, os.open(_one_step(name), _FOLDER | os.O_NOFOLLOW, dir_fd=folder)
                os.close(above)
            yield folder
        finally:
            os.close(folder)

    @contextmanager
    def _explaining(self, action: str, cgroup: Cgroup, file: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in _ABSENT:
                raise Missing(f"{self.path(cgroup, file)} is missing") from None
            raise CgroupError(f"cannot {action} {self.path(cgroup, file)}: {error.strerror}") from None


def _controller(file: str) -> str:
    prefix = file.partition(".")[0]
    return prefix if prefix in ("memory", "net_cls") else "cpu"


def _one_step(name: str) -> str:
    if name in ("", ".", "..") or "/" in name or "\0" in name:
        raise OSError(0, "the name leads out of its folder")
    return name
