"""One run of a container: bubblewrap, the first process of the new namespaces, and under that the command."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from pumice_sandbox.containers.output import Output
from pumice_sandbox.containers.sources import CannotStart

_SIGNALLED = 128
_COULD_NOT_START = 128  # what container runtimes report
_ENTER = Path(__file__).with_name("enter.py")
_KEPT_OUTPUT = 1024  # of a probe or a hook, for its event


@dataclass(frozen=True)
class Launch:
    bubblewrap: Sequence[str]
    options: Sequence[str]
    command: Sequence[str]
    variables: Mapping[str, str]
    working_folder: Path
    process_group: int


class Exit(NamedTuple):
    code: int
    start_error: str = ""


class ContainerProcess:
    def __init__(self, launch: Launch) -> None:
        """Start it. It dies with the thread that does so."""
        words = [*launch.options, *(word for pair in launch.variables.items() for word in ("--setenv", *pair))]
        if any("\0" in word for word in (*words, *launch.command)):
            raise CannotStart("a command or a path holds a NUL character")
        self._launch = launch
        self.output = Output()
        self._killed = False
        self._reports = _memory_file()
        # Options go in a file, which keeps the values of Secrets out of the list of processes.
        with _memory_file() as options:
            options.write(b"".join(os.fsencode(word) + b"\0" for word in words))
            options.seek(0)
            files = ("--args", str(options.fileno()), "--json-status-fd", str(self._reports.fileno()))
            self._popen = subprocess.Popen(
                [*launch.bubblewrap, *files, "--", *launch.command],
                env={},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=(options.fileno(), self._reports.fileno()),
                process_group=launch.process_group,
            )

    async def wait(self) -> Exit:
        """Collect its output until every process in it has gone. If this is cancelled, they are killed."""
        reader = asyncio.StreamReader()
        try:
            pipe, _ = await asyncio.get_running_loop().connect_read_pipe(
                lambda: asyncio.StreamReaderProtocol(reader), self._popen.stdout
            )
            try:
                while data := await reader.read(1 << 16):
                    self.output.append(data)
            finally:
                pipe.close()
            return self._exit(self._popen.wait())  # bubblewrap holds the pipe until it ends, so this does not block
        finally:
            self.kill()
            self._popen.wait()
            self._reports.close()
            self.output.close()

    async def execute(self, command: Sequence[str]) -> tuple[int, str]:
        """The exit code and the first output of another command in it. If this is cancelled, that one is killed."""
        while not (pid := self._command_process()):  # noqa: ASYNC110 - nothing tells when bubblewrap has made the mounts
            await asyncio.sleep(0.01)
        launch = self._launch
        # Files and not pipes, which a process that the command leaves in the background would hold open.
        with _memory_file() as request, TemporaryFile() as output:
            wanted = {"command": command, "variables": launch.variables, "folder": str(launch.working_folder)}
            request.write(json.dumps(wanted).encode())
            request.seek(0)
            helper = await asyncio.create_subprocess_exec(
                *(sys.executable, "-I", "-S", _ENTER, str(pid)),
                stdin=request,
                stdout=output,
                stderr=output,
                process_group=launch.process_group,
            )
            try:
                code = await helper.wait()
            finally:
                if helper.returncode is None:
                    _send(helper.pid, signal.SIGTERM)
                    await helper.wait()
            output.seek(0)
            return code, output.read(_KEPT_OUTPUT).decode(errors="replace").strip()

    def terminate(self) -> None:
        """Send SIGTERM to the command alone. One that has not begun yet is killed."""
        if command := self._command_process():
            _send(command, signal.SIGTERM)
        else:
            self.kill()

    def kill(self) -> None:
        if self._popen.poll() is None:
            self._killed = True
            # Early on, its child would survive it. Stopped, it makes no child behind our back.
            self._popen.send_signal(signal.SIGSTOP)
            for first in self._first_process():
                _send(first, signal.SIGKILL)
            self._popen.kill()

    def _first_process(self) -> list[int]:
        return _children(self._popen.pid) if self._popen.poll() is None else []

    def _command_process(self) -> int | None:
        return next((command for first in self._first_process() for command in _children(first)), None)

    def _exit(self, status: int) -> Exit:
        self._reports.seek(0)
        for line in self._reports.read().splitlines():
            with suppress(json.JSONDecodeError, KeyError):  # it reports an exit code only for a command that began
                return Exit(json.loads(line)["exit-code"])
        if status < 0 or self._killed:
            return Exit(_SIGNALLED + signal.SIGKILL)
        return Exit(_COULD_NOT_START, self.output.last_line() or "bubblewrap failed")


def _memory_file() -> IO[bytes]:
    return os.fdopen(os.memfd_create("pumice"), "r+b")


def _children(pid: int) -> list[int]:
    """The oldest first."""
    try:
        return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    except OSError:
        return []


def _send(pid: int, number: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, number)
