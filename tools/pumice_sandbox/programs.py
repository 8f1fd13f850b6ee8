"""Finds etcd and the Kubernetes programs, and installs them from conda-forge the first time."""

import asyncio
import fcntl
import os
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import rattler
from rattler import exceptions

from pumice_sandbox.errors import SandboxError
from pumice_sandbox.progress import SILENT, Progress

KUBERNETES_LINE = "1.34"
CHANNEL = "conda-forge"
PACKAGES = (f"kubernetes-server {KUBERNETES_LINE}.*", f"kubernetes-client {KUBERNETES_LINE}.*", "etcd >=3.4,<4")
OVERRIDE = "KUBEBUILDER_ASSETS"
PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl")

_REMEDY = f"set {OVERRIDE} to a folder that holds {', '.join(PROGRAMS)}"
_INSTALL_FAULTS = (
    exceptions.FetchRepoDataError,
    exceptions.GatewayError,
    exceptions.InstallerError,
    exceptions.IoError,
)


def find_programs(progress: Progress = SILENT) -> Path:
    """The folder that holds the programs. It may download them, so call it before the event loop starts."""
    if override := os.environ.get(OVERRIDE):
        folder = Path(override).expanduser().absolute()
        if missing := _missing_from(folder):
            raise SandboxError(f"{OVERRIDE} is {folder}, which lacks {', '.join(missing)}. Unset it to download them.")
        return folder

    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "pumice"
    prefix = cache / f"kubernetes-{KUBERNETES_LINE}"
    try:
        if not _is_installed(prefix):
            with _exclusive(cache / "install.lock", progress):
                if not _is_installed(prefix):
                    _install(prefix, progress)
    except OSError as error:
        raise SandboxError(f"Cannot install into {cache}: {error}. XDG_CACHE_HOME chooses another place.") from error
    return prefix / "bin"


def _missing_from(folder: Path) -> list[str]:
    return [name for name in PROGRAMS if not shutil.which(folder / name)]


def _is_installed(prefix: Path) -> bool:
    return (prefix / "complete").exists() and not _missing_from(prefix / "bin")


@contextmanager
def _exclusive(path: Path, progress: Progress) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress.step("Waiting for another process that is installing Kubernetes")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _install(prefix: Path, progress: Progress) -> None:
    """The marker is written last, so whatever an interrupted run leaves behind is thrown away by the next."""
    shutil.rmtree(prefix, ignore_errors=True)
    downloads = prefix / "downloads"
    downloads.mkdir(parents=True)
    try:
        asyncio.run(_download(prefix, downloads, progress))
    except exceptions.SolverError as error:
        raise SandboxError(
            f"{CHANNEL} has no Kubernetes {KUBERNETES_LINE} and etcd for {platform.system()} on {platform.machine()}. "
            f"Install them another way and {_REMEDY}."
        ) from error
    except _INSTALL_FAULTS as error:
        cause = " ".join(str(error).split())
        raise SandboxError(
            f"Cannot fetch Kubernetes from {CHANNEL} ({cause}). Check the network and the free disk space, "
            f"or {_REMEDY}."
        ) from error
    shutil.rmtree(downloads)
    (prefix / "complete").touch()


async def _download(prefix: Path, downloads: Path, progress: Progress) -> None:
    progress.step(f"Looking up Kubernetes {KUBERNETES_LINE} and etcd on {CHANNEL}")
    records = await rattler.solve(
        [CHANNEL],
        PACKAGES,
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    total = sum(record.size or 0 for record in records)
    progress.step(f"Downloading {total / 1e6:.0f} MB into {prefix} (first run only)")
    await rattler.install(
        records,
        prefix,
        cache_dir=downloads / "packages",
        execute_link_scripts=False,
        reporter=_DownloadReporter(total, progress),  # type: ignore[abstract]  # the base's empty methods are defaults
    )


class _DownloadReporter(rattler.InstallerReporter):
    """Sums the downloads, which run side by side, into one figure."""

    def __init__(self, total: int, progress: Progress) -> None:
        self._total = total
        self._progress = progress
        self._bytes: dict[int, int] = {}

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._bytes[download_idx] = progress
        self._progress.downloaded(sum(self._bytes.values()), self._total)
