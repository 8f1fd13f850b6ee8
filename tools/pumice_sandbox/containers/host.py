"""What stands in for every image: this machine's system folders and the programs on PATH, and no more."""

import os
import stat
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

SYSTEM_FOLDERS = tuple(
    Path("/", name) for name in ("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32", "opt", "nix", "sys", "etc")
)
_MARKS_OF_AN_INSTALLATION = ("pyvenv.cfg", "conda-meta", "shims", "lib/python3*/os.py")


@dataclass(frozen=True)
class Host:
    search_path: str
    program_folders: tuple[Path, ...]  # those outside the system folders
    private: frozenset[Path]  # left out, because a sandbox that root runs could read them
    sandbox_folder: Path  # never shown, because it holds the cluster's keys and every pod's Secrets

    @classmethod
    def survey(cls, sandbox_folder: Path) -> Self:
        on_path = [Path(os.path.normpath(each)) for each in os.get_exec_path() if each.startswith("/")]
        on_path = list(dict.fromkeys([*on_path, Path(sys.executable).parent]))  # the last has Pumice's own commands
        search_path, private = os.pathsep.join(map(str, on_path)), frozenset(private_in("/etc"))
        return cls(search_path, program_folders(on_path), private, sandbox_folder.resolve())


def program_folders(on_path: list[Path]) -> tuple[Path, ...]:
    """These folders with what their programs need, such as the rest of a Python environment. Never a whole home."""
    wanted = {_installation(each) for folder in on_path if os.access(folder, os.X_OK) for each in _with_python(folder)}
    wanted |= {source for installation in wanted for source in _editable_sources(installation)}
    kept: list[Path] = []
    for folder in sorted(wanted | {each.resolve() for each in wanted}):
        if not _holds_home(folder) and not any(folder.is_relative_to(other) for other in (*SYSTEM_FOLDERS, *kept)):
            kept.append(folder)
    return tuple(kept)


def private_in(folder: str) -> Iterator[Path]:
    """Whatever not everybody may read."""
    for entry in os.scandir(folder):
        is_folder = entry.is_dir(follow_symlinks=False)
        needed = stat.S_IROTH | (stat.S_IXOTH if is_folder else 0)
        if entry.stat(follow_symlinks=False).st_mode & needed != needed:
            yield Path(entry.path)
        elif is_folder:
            yield from private_in(entry.path)


def _with_python(folder: Path) -> Iterator[Path]:
    """A virtual environment's interpreter is a link into another installation."""
    yield folder
    python = folder / "python3"
    while python.is_symlink() and os.access(python, os.X_OK):
        python = Path(os.path.normpath(python.parent / python.readlink()))
        yield python.parent


def _installation(folder: Path) -> Path:
    marked = any(any(folder.parent.glob(mark)) for mark in _MARKS_OF_AN_INSTALLATION)
    return folder.parent if marked and not _holds_home(folder.parent) else folder


def _editable_sources(installation: Path) -> Iterator[Path]:
    """`pip install --editable` leaves a package where it is, and names that folder in a .pth file."""
    for listing in installation.glob("lib/python3*/site-packages/*.pth"):
        if os.access(listing, os.R_OK):
            lines = os.fsdecode(listing.read_bytes()).splitlines()
            named = [Path(os.path.normpath(line)) for line in lines if line.startswith("/")]
            yield from (folder for folder in named if os.access(folder, os.X_OK))


def _holds_home(folder: Path) -> bool:
    """~/.local counts too: Python may be installed there, beside key rings and the sandbox's own keys."""
    return (Path.home().resolve() / ".local").is_relative_to(folder.resolve())
