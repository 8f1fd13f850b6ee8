"""Finds the programs that the sandbox runs, and installs them from conda-forge the first time."""

import asyncio
import fcntl
import os
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import rattler
from rattler import exceptions

from pumice_sandbox.errors import SandboxError
from pumice_sandbox.progress import SILENT, Progress

KUBERNETES_LINE = "1.34"
CHANNEL = "conda-forge"
OVERRIDE = "KUBEBUILDER_ASSETS"
PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl")

_INSTALL_FAULTS = (
    exceptions.FetchRepoDataError,
    exceptions.GatewayError,
    exceptions.InstallerError,
    exceptions.IoError,
)


@dataclass(frozen=True)
class Bundle:
    """Packages that are installed together, into one folder of the user's cache."""

    folder: str
    title: str
    packages: tuple[str, ...]
    programs: tuple[str, ...]
    remedy: str  # for when they cannot be fetched


_KUBERNETES = Bundle(
    f"kubernetes-{KUBERNETES_LINE}",
    f"Kubernetes {KUBERNETES_LINE} and etcd",
    (f"kubernetes-server {KUBERNETES_LINE}.*", f"kubernetes-client {KUBERNETES_LINE}.*", "etcd >=3.4,<4"),
    PROGRAMS,
    f"set {OVERRIDE} to a folder that holds {', '.join(PROGRAMS)}",
)


def find_programs(progress: Progress = SILENT) -> Path:
    """The folder that holds etcd and Kubernetes. It may download them, so call it before the event loop starts."""
    if override := os.environ.get(OVERRIDE):
        folder = Path(override).expanduser().absolute()
        if missing := _missing_from(folder, _KUBERNETES):
            raise SandboxError(f"{OVERRIDE} is {folder}, which lacks {', '.join(missing)}. Unset it to download them.")
        return folder
    return install_once(_KUBERNETES, progress)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "pumice"


def install_once(bundle: Bundle, progress: Progress = SILENT) -> Path:
    """The folder that holds the bundle's programs."""
    cache = cache_folder()
    prefix = cache / bundle.folder
    try:
        if not _is_installed(bundle, prefix):
            with _exclusive(cache / "install.lock", progress):
                if not _is_installed(bundle, prefix):
                    _install(bundle, prefix, progress)
    except OSError as error:
        raise SandboxError(f"Cannot install into {cache}: {error}. XDG_CACHE_HOME chooses another place.") from error
    return prefix / "bin"


def _missing_from(folder: Path, bundle: Bundle) -> list[str]:
    return [name for name in bundle.programs if not shutil.which(folder / name)]


def _is_installed(bundle: Bundle, prefix: Path) -> bool:
    return (prefix / "complete").exists() and not _missing_from(prefix / "bin", bundle)


@contextmanager
def _exclusive(path: Path, progress: Progress) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress.step("Waiting for another process that is installing programs")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _install(bundle: Bundle, prefix: Path, progress: Progress) -> None:
    """The marker is written last, so whatever an interrupted run leaves behind is thrown away by the next."""
    shutil.rmtree(prefix, ignore_errors=True)
    downloads = prefix / "downloads"
    downloads.mkdir(parents=True)
    try:
        asyncio.run(_download(bundle, prefix, downloads, progress))
    except exceptions.SolverError as error:
        raise SandboxError(
            f"{CHANNEL} has no {bundle.title} for {platform.system()} on {platform.machine()}. "
            f"Use another source and {bundle.remedy}."
        ) from error
    except _INSTALL_FAULTS as error:
        cause = " ".join(str(error).split())
        raise SandboxError(
            f"Cannot fetch {bundle.title} from {CHANNEL} ({cause}). Check the network and the free disk space, "
            f"or {bundle.remedy}."
        ) from error
    shutil.rmtree(downloads)
    (prefix / "complete").touch()


async def _download(bundle: Bundle, prefix: Path, downloads: Path, progress: Progress) -> None:
    progress.step(f"Looking up {bundle.title} on {CHANNEL}")
    records = await rattler.solve(
        [CHANNEL],
        bundle.packages,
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
