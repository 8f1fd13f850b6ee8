"""Runs one more command in a running container, for an exec probe or hook: `python enter.py PID`.

Standard input has the command and its variables, as JSON. It exits with the command's code, and SIGTERM kills the
command. This is a program of its own because only a process with one thread may change its user namespace. It imports
only the standard library, and all of that first: afterwards it sees the container's files.
"""

import ctypes
import fcntl
import json
import os
import signal
import sys
import warnings  # noqa: F401 - os.execvpe imports it
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

_NS_GET_USERNS = 0xB701
_PR_CAPBSET_DROP, _PR_SET_NO_NEW_PRIVS = 24, 38
_CANNOT_RUN, _SIGNALLED = 126, 128

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int) -> None:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _join(pid: str) -> None:
    user, *others = (os.open(f"/proc/{pid}/ns/{name}", os.O_RDONLY) for name in ("user", "mnt", "pid", "uts", "ipc"))
    network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
    if not os.path.samestat(os.fstat(network), Path("/proc/self/ns/net").stat()):
        raise OSError("the container is in a network of its own")
    # bubblewrap may put the command in a second user namespace, below the one that owns the others.
    owner = fcntl.ioctl(others[0], _NS_GET_USERNS)
    for namespace in (owner, *others, *([] if os.path.sameopenfile(owner, user) else [user])):
        _check(_libc.setns(namespace, 0))


def _drop_privileges() -> None:
    """Joining gave us every capability, with which the host's folders could be made writable."""
    for capability in range(int(Path("/proc/sys/kernel/cap_last_cap").read_text()) + 1):
        _check(_libc.prctl(_PR_CAPBSET_DROP, capability, 0, 0, 0))
    _check(_libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))


def _become(command: list[str], variables: dict[str, str]) -> NoReturn:
    os.setsid()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    os.execvpe(command[0], command, variables)


def _wait_for(child: int) -> int:
    while signal.sigwait([signal.SIGTERM, signal.SIGCHLD]) == signal.SIGTERM:
        os.kill(child, signal.SIGKILL)
        with suppress(ProcessLookupError):
            os.killpg(child, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return code if code >= 0 else _SIGNALLED - code


def main() -> int:
    request = json.load(sys.stdin)
    try:
        _join(sys.argv[1])
        _drop_privileges()
        os.chdir(request["folder"])
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGCHLD])
        if child := os.fork():
            return _wait_for(child)
        _become(request["command"], request["variables"])
    except (OSError, ValueError) as error:
        sys.stderr.write(f"cannot run {request['command'][0]}: {error}\n")
        return _CANNOT_RUN


if __name__ == "__main__":
    sys.exit(main())
