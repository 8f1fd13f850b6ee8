import errno
import os

import pytest

from pumice_agent.cgroups.tree import Tree
from tests.agent.rig import Rig, as_linux_would

_COMBINATIONS = [(version, driver) for version in (1, 2) for driver in ("cgroupfs", "systemd")]


@pytest.fixture(autouse=True)
def _kernel_rules(monkeypatch):
    monkeypatch.setattr(Tree, "write", as_linux_would(Tree.write))


@pytest.fixture(params=_COMBINATIONS, ids=lambda each: f"v{each[0]}-{each[1]}")
def combination(request):
    return request.param


@pytest.fixture
def rig(tmp_path, combination):
    return Rig(tmp_path, *combination)


@pytest.fixture(params=["cgroupfs", "systemd"])
def v2(tmp_path, request):
    return Rig(tmp_path, 2, request.param)


@pytest.fixture(params=["missing", "denied", "folder", "garbled"])
def spoil(request, monkeypatch):
    """Makes a file unusable, and returns a word that the report must have. Root could read a file of any mode."""

    def spoil(path):
        if request.param == "garbled":
            path.write_bytes(b"\xff\x00 what 1 2\n")
            return "garbled"
        if request.param == "denied":
            real_open, inode = os.open, path.stat().st_ino

            def refusing(name, flags, *, dir_fd=None):
                if name == path.name and os.stat(name, dir_fd=dir_fd).st_ino == inode:
                    raise PermissionError(errno.EACCES, "Permission denied")
                return real_open(name, flags, dir_fd=dir_fd)

            monkeypatch.setattr("pumice_agent.cgroups.tree.os", _Like(os, open=refusing))
            return "Permission denied"
        path.unlink()
        if request.param == "folder":
            path.mkdir()
            return "not a plain file"
        return "missing"

    return spoil


@pytest.fixture
def failing(monkeypatch):
    """Makes `read` or `write` fail on the files with this suffix, as only a kernel's files can."""

    def fail(call, code, suffix=""):
        names = {}

        def opening(name, flags, **where):
            names[descriptor := os.open(name, flags, **where)] = str(name)
            return descriptor

        def refusing(descriptor, argument):
            if names[descriptor].endswith(suffix):
                raise OSError(code, os.strerror(code))
            return getattr(os, call)(descriptor, argument)

        monkeypatch.setattr("pumice_agent.cgroups.tree.os", _Like(os, open=opening, **{call: refusing}))

    return fail


class _Like:
    def __init__(self, module, **replaced):
        vars(self).update(vars(module) | replaced)
