"""Child processes that cannot outlive their parent, and the private folder in which they work."""

import asyncio
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from pumice_sandbox import guard
from pumice_sandbox.addresses import reserve, reserved_networks
from pumice_sandbox.errors import SandboxError

LOOPBACK = "127.0.0.1"
START_SECONDS = 120
FOLDER_PREFIX = "pumice-"

# Below the range from which the kernel numbers outgoing connections, so that none of those can take a port between
# our check and its use, or while a server restarts.
_PORTS = range(20000, 32000)
_PORTS_IN_A_BLOCK = 50


def _reserved_ports() -> Iterator[int]:
    """Blocks of ports that no other sandbox will pick, even while they are not in use. Each is ours until we exit."""
    starts = _PORTS[::_PORTS_IN_A_BLOCK]
    with ExitStack() as held:
        for first in random.SystemRandom().sample(starts, len(starts)):
            holder = held.enter_context(socket.socket(socket.AF_UNIX))
            if sys.platform != "linux" or reserve(holder, f"ports-{first}"):
                yield from range(first, first + _PORTS_IN_A_BLOCK)


_unused_ports = _reserved_ports()


def free_port() -> int:
    for port in _unused_ports:
        with socket.socket() as probe, suppress(OSError):
            probe.bind((LOOPBACK, port))
            return port
    raise SandboxError(f"Cannot listen on any port of {LOOPBACK} from {_PORTS.start} to {_PORTS.stop - 1}.")


class Process:
    """A running program whose output goes to a log file."""

    def __init__(self, name: str, popen: subprocess.Popen[bytes], log_path: Path) -> None:
        self.name = name
        self.log_path = log_path
        self._popen = popen

    @property
    def pid(self) -> int:
        return self._popen.pid

    @property
    def exit_code(self) -> int | None:
        """None while it runs; minus the signal's number if a signal ended it."""
        return self._popen.poll()

    def log(self, last_lines: int | None = None) -> str:
        text = self.log_path.read_text(errors="replace")
        return text if last_lines is None else "\n".join(text.splitlines()[-last_lines:])

    def send_signal(self, number: int) -> None:
        self._popen.send_signal(number)

    def kill(self) -> None:
        self._popen.kill()
        self._popen.wait()

    async def stop(self, grace_seconds: float = 30) -> int:
        """Send SIGTERM, and SIGKILL if that is not enough. Returns the exit code."""
        self._popen.terminate()
        deadline = time.monotonic() + grace_seconds
        while self.exit_code is None and time.monotonic() < deadline:  # noqa: ASYNC110 - Popen has nothing to await
            await asyncio.sleep(0.02)
        self.kill()
        return self._popen.returncode

    def check_running(self) -> None:
        if self.exit_code is not None:
            raise SandboxError(f"{self.name} exited with code {self.exit_code}. Its log ends:\n{self.log(15)}")

    async def wait_until(self, ready: Callable[[], Awaitable[bool]], what: str = "become ready") -> None:
        """Poll `ready`, and give up at once if the process ends."""
        deadline = time.monotonic() + START_SECONDS
        while not await ready():
            self.check_running()
            if time.monotonic() > deadline:
                raise SandboxError(f"{self.name} did not {what} in {START_SECONDS} s. Its log ends:\n{self.log(15)}")
            await asyncio.sleep(0.05)


class Workspace:
    """A new folder that only this user can enter, the processes started in it, and loopback addresses for them.

    All go when the workspace closes or this process dies.
    """

    def __init__(self, parent: Path | None = None) -> None:
        self._reservations = ExitStack()
        self.networks = self._reservations.enter_context(reserved_networks())
        self.folder = Path(tempfile.mkdtemp(prefix=FOLDER_PREFIX, dir=parent)).absolute()
        self.logs = self.folder / "logs"
        self.logs.mkdir()
        self._processes: list[Process] = []
        # A process group of their own also keeps Ctrl-C from the children: their parent decides when they stop.
        self._guard = subprocess.Popen(
            [sys.executable, "-I", "-S", guard.__file__, self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )

    @property
    def process_group(self) -> int:
        """Whatever is started in this group is killed with the workspace."""
        return self._guard.pid

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in reversed(self._processes):
            process.kill()
        self._guard.communicate()  # closes its input, and returns when it has removed the folder
        self._reservations.close()

    def write(self, name: str, content: bytes) -> Path:
        # Replaced whole, since a replica that started a moment ago may be reading it.
        staged = self.folder / f"{name}.new"
        staged.touch(mode=0o600)
        staged.write_bytes(content)
        return staged.replace(self.folder / name)

    def spawn(self, name: str, command: Sequence[str | Path], environment: Mapping[str, str] | None = None) -> Process:
        """Start a program. Its output is appended to the log of that name."""
        log_path = self.logs / f"{name}.log"
        try:
            with log_path.open("ab") as log:
                popen = subprocess.Popen(
                    command,
                    cwd=self.folder,
                    env={**_inherited_environment(), **(environment or {})},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    process_group=self.process_group,
                )
        except OSError as error:
            raise SandboxError(f"Cannot run {command[0]}: {error.strerror}.") from error
        process = Process(name, popen, log_path)
        self._processes.append(process)
        return process


def _inherited_environment() -> dict[str, str]:
    """Ours, without whatever could point a child at a proxy, or at another etcd or cluster."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.lower().endswith("_proxy") and not name.startswith(("ETCD_", "KUBERNETES_", "KUBECONFIG"))
    }
