"""Lays out a container's files, as arguments of bubblewrap. Its root is in memory, and goes with it."""

import os
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path

from pumice_sandbox.containers.bubblewrap import KERNEL_FOLDERS
from pumice_sandbox.containers.host import SYSTEM_FOLDERS, Host
from pumice_sandbox.containers.sources import CannotStart

HOME = "/root"
_EMPTY_FOLDERS = (HOME, "/tmp", "/run", "/var/tmp", "/var/log")


class Access(Enum):
    WRITE = auto()
    READ = auto()
    HOST = auto()  # not ours: even a mount point may not be made in it


@dataclass(frozen=True)
class Mount:
    source: Path
    target: Path
    access: Access


def absolute(path: str) -> Path:
    """A path from a manifest, which cannot climb above the root."""
    return Path(os.path.normpath("/" + path.lstrip("/")))


def layout(host: Host, mounts: Sequence[Mount], working_folder: Path) -> Iterator[str]:
    """Of two mounts at one place, the later wins."""
    by_target = {mount.target: mount for mount in map(_past_links, mounts)}
    holes = {*host.private, host.sandbox_folder, *by_target}
    if not os.access(working_folder, os.F_OK):  # an image would have brought it, perhaps in /usr or /opt
        holes.add(Path(os.path.realpath(working_folder)))
    above_holes = {parent for hole in holes for parent in hole.parents}
    yield from KERNEL_FOLDERS
    for empty in _EMPTY_FOLDERS:
        yield from ("--dir", empty)
    yield from ("--symlink", "../run", "/var/run")
    for folder in SYSTEM_FOLDERS:
        yield from _lend(folder, holes, above_holes)
    for folder in host.program_folders:
        if folder in above_holes:
            for child in folder.iterdir():
                yield from _lend(child, holes, above_holes)
        else:
            yield from ("--ro-bind-try", str(folder), str(folder))
    for target, mount in sorted(by_target.items()):
        if mount.access is Access.HOST:
            yield from _lend_host_path(mount, host.sandbox_folder)
        else:
            yield from ("--bind", str(mount.source), str(target))
    # Only now, because one volume may hold the mount point of another.
    for target, mount in by_target.items():
        if mount.access is Access.READ:
            yield from ("--remount-ro", str(target))
    yield from ("--dir", str(working_folder), "--chdir", str(working_folder))


def _lend_host_path(mount: Mount, hidden: Path) -> Iterator[str]:
    if mount.source.is_relative_to(hidden):
        raise CannotStart("a hostPath leads into the sandbox's own folder")
    yield from ("--ro-bind", str(mount.source), str(mount.target))
    if hidden.is_relative_to(mount.source):
        yield from ("--tmpfs", str(mount.target / hidden.relative_to(mount.source)))


def _past_links(mount: Mount) -> Mount:
    """/bin/tool may really be /usr/bin/tool."""
    if any(mount.target.parent.is_relative_to(folder) for folder in SYSTEM_FOLDERS):
        return replace(mount, target=mount.target.parent.resolve() / mount.target.name)
    return mount


def _lend(path: Path, holes: Set[Path], above_holes: Set[Path]) -> Iterator[str]:
    """No mount point can be made in a read-only folder, so one that needs any is lent child by child."""
    if path in holes:
        return
    if path.is_symlink():
        yield from ("--symlink", str(path.readlink()), str(path))
    elif path in above_holes and path.is_dir():
        yield from ("--dir", str(path))
        for child in path.iterdir():
            yield from _lend(child, holes, above_holes)
    else:
        yield from ("--ro-bind-try", str(path), str(path))
