"""Software that the framework tests need. Each set is installed into the user's cache once, and then reused."""

import fcntl
import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

from pumice_sandbox.programs import cache_folder


def python_environment(name: str, *requirements: str) -> Path:
    """The root of a virtual environment that holds these requirements. Its programs are in `bin`."""

    def install(root):
        _run(sys.executable, "-m", "venv", root)
        _run(root / "bin" / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *requirements)

    return _installed(name, [sys.version, sys.base_prefix, *sorted(requirements)], install)


def _installed(name, contents, install):
    """The marker is written last, so whatever an interrupted run leaves behind is thrown away by the next."""
    cache = cache_folder() / "frameworks"
    cache.mkdir(parents=True, exist_ok=True)
    root = cache / f"{name}-{hashlib.sha256(repr(contents).encode()).hexdigest()[:12]}"
    with (cache / f"{root.name}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (root / "complete").exists():
            shutil.rmtree(root, ignore_errors=True)
            install(root)
            (root / "complete").touch()
    return root


def _run(*command):
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert result.returncode == 0, f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}"
