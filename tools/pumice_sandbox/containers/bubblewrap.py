"""Finds bubblewrap, and checks that this machine lets it make namespaces."""

import shutil
import subprocess
import sys
from pathlib import Path

from pumice_sandbox.errors import SandboxError
from pumice_sandbox.programs import Bundle, install_once
from pumice_sandbox.progress import SILENT, Progress

# The command gets no capability, or it could make the host's folders writable again. It gets a session of its own,
# or its `kill 0` would reach the control plane.
ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-uts", "--unshare-ipc"),
    *("--cap-drop", "ALL", "--new-session", "--die-with-parent"),
)
KERNEL_FOLDERS = ("--proc", "/proc", "--dev", "/dev")

_BUNDLE = Bundle("bubblewrap", "bubblewrap", ("bubblewrap >=0.8",), ("bwrap",), "put bwrap on PATH")


class ExecUnavailable(SandboxError):
    """This machine cannot run containers' commands."""


def find_bubblewrap(progress: Progress = SILENT) -> Path:
    """The one on PATH, which a security policy may favour, or else a download. Call it before the event loop starts."""
    if sys.platform != "linux":
        raise ExecUnavailable("--exec needs Linux. Without it, the sandbox simulates pods.")
    program = Path(shutil.which("bwrap") or install_once(_BUNDLE, progress) / "bwrap").absolute()
    trial = subprocess.run(
        [program, *ISOLATION, "--ro-bind", "/", "/", *KERNEL_FOLDERS, "/bin/sh", "-c", ":"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if trial.returncode:
        raise ExecUnavailable(
            f"--exec needs user namespaces, and {program} cannot make them here ({trial.stderr.strip()}). "
            "Check the sysctls user.max_user_namespaces, kernel.unprivileged_userns_clone and "
            "kernel.apparmor_restrict_unprivileged_userns; inside a container, check its seccomp profile."
        )
    return program
