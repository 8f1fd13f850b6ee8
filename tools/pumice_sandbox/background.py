"""Starts, finds and stops the one sandbox that a user may keep running in the background.

The sandbox's process holds a lock for as long as it lives. The lock, not a process id, says whether it runs, so a
record left by a crash or a reboot misleads nobody.
"""

import fcntl
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO, Any, Self

from pumice_sandbox.errors import SandboxError
from pumice_sandbox.guard import remove_tree
from pumice_sandbox.options import SandboxOptions
from pumice_sandbox.processes import FOLDER_PREFIX
from pumice_sandbox.progress import Progress

_STOP_SECONDS = 30


@dataclass(frozen=True)
class ClusterRecord:
    name: str
    server: str
    server_pid: int
    kubeconfig: str
    context: str
    logs: str
    services: dict[str, str]  # the HOST:PORT of each one's /readyz
    node_files: str = ""  # the folder that holds each node's cgroups, if there are any
    prometheus: str = ""


@dataclass(frozen=True)
class Record:
    """What the background process writes into its lock file. The paths are empty until it is ready."""

    pid: int
    kubeconfig: str = ""
    programs: str = ""
    logs: str = ""
    clusters: list[ClusterRecord] = field(default_factory=list)

    @classmethod
    def of(cls, fields: dict[str, Any]) -> Self:
        clusters = [ClusterRecord(**each) for each in fields.get("clusters", ())]
        return cls(**{**fields, "clusters": clusters})

    def write(self, lock: IO[str]) -> None:
        lock.truncate(0)
        lock.write(json.dumps(asdict(self)))
        lock.flush()


def state_folder() -> Path:
    state_home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    return state_home.absolute() / "pumice" / "sandbox"


def _lock_path() -> Path:
    return state_folder() / "lock"


def running() -> Record | None:
    try:
        with _lock_path().open() as lock:
            while _is_held(lock):
                lock.seek(0)
                with suppress(json.JSONDecodeError):  # empty for an instant while it is rewritten
                    return Record.of(json.load(lock))
                time.sleep(0.01)
    except FileNotFoundError:
        pass
    return None


def _is_held(lock: IO[str]) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def check_none_running() -> None:
    if running():
        raise SandboxError("A sandbox is already running. Use it with `pumice sandbox env`, or end it with `down`.")


def take_lock() -> IO[str]:
    """Become the background sandbox, until the returned file is closed."""
    lock = _lock_path().open("a")
    while True:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            check_none_running()  # or else it was only someone looking
        else:
            Record(os.getpid()).write(lock)
            for left_by_a_reboot in state_folder().glob(f"{FOLDER_PREFIX}*"):
                remove_tree(left_by_a_reboot)
            return lock


def start(programs: Path, options: SandboxOptions, progress: Progress) -> Record:
    """Return once the sandbox is ready. If this is interrupted, the sandbox stops too."""
    folder = state_folder()
    log_path = folder / "sandbox.log"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        log = log_path.open("w")
    except OSError as error:
        raise SandboxError(
            f"Cannot write to {folder}: {error.strerror}. XDG_STATE_HOME chooses another place."
        ) from error
    with log:
        process = subprocess.Popen(
            [sys.executable, "-m", "pumice_sandbox.daemon", programs, options.to_json()],
            cwd=folder,
            env={**os.environ, "XDG_STATE_HOME": str(folder.parents[1])},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
        )
    try:
        return _follow(process, progress, log_path)
    except BaseException:
        process.terminate()
        process.wait()
        raise


def _follow(process: subprocess.Popen[bytes], progress: Progress, log_path: Path) -> Record:
    assert process.stdout is not None
    with process.stdout as messages:
        for line in messages:
            match json.loads(line):
                case {"step": text}:
                    progress.step(text)
                case {"error": text}:
                    raise SandboxError(text)
                case {"ready": record}:
                    return Record.of(record)
    raise SandboxError(f"The sandbox stopped while it was starting. See {log_path}.")


def stop() -> bool:
    """Return once it has gone, and say whether there was one."""
    record = running()
    if record is None:
        return False
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.kill(record.pid, number)
        deadline = time.monotonic() + _STOP_SECONDS
        while time.monotonic() < deadline:
            if (now := running()) is None or now.pid != record.pid:
                return True
            time.sleep(0.05)
    raise SandboxError(f"The sandbox (process {record.pid}) does not stop.")
