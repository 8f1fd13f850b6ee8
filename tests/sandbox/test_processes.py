import asyncio
import socket
import stat
import subprocess
import sys

import pytest

from pumice_sandbox.errors import SandboxError
from pumice_sandbox.processes import Workspace, free_port

# Starts a shell, whose own child holds a connection to the test for as long as it lives.
PARENT = """
import sys, time
from pathlib import Path
from pumice_sandbox.processes import Workspace

grandchild = f"import socket, time; s = socket.create_connection(('127.0.0.1', {sys.argv[2]})); time.sleep(600)"
Workspace.kept = workspace = Workspace(Path(sys.argv[1]))
workspace.spawn("child", ["sh", "-c", '"$0" -c "$1" & wait', sys.executable, grandchild])
time.sleep(600)
"""


async def never():
    return False


async def test_nothing_outlives_a_parent_that_is_killed(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        command = [sys.executable, "-c", PARENT, str(tmp_path), str(server.getsockname()[1])]
        parent = await asyncio.create_subprocess_exec(*command, stdin=subprocess.DEVNULL)
        try:
            connection, _ = server.accept()
        finally:
            parent.kill()
            await parent.wait()
    with connection:
        connection.settimeout(60)
        assert connection.recv(1) == b""
    async with asyncio.timeout(60):
        while list(tmp_path.iterdir()):  # noqa: ASYNC110
            await asyncio.sleep(0.02)


def test_closing_ends_the_processes_and_removes_the_private_folder():
    with Workspace() as workspace:
        process = workspace.spawn("sleeper", ["sleep", "600"])
        assert stat.S_IMODE(workspace.folder.stat().st_mode) == 0o700
        assert process.exit_code is None
    assert process.exit_code is not None
    assert not workspace.folder.exists()


async def test_a_process_that_dies_while_starting_is_reported_with_its_log():
    with Workspace() as workspace:
        process = workspace.spawn("broken", ["sh", "-c", "echo no such flag; exit 3"])
        with pytest.raises(SandboxError, match=r"(?s)broken exited with code 3.*no such flag"):
            await process.wait_until(never)


def test_a_missing_program_is_named():
    with Workspace() as workspace, pytest.raises(SandboxError, match=r"Cannot run .*absent"):
        workspace.spawn("absent", [workspace.folder / "absent"])


async def test_children_are_not_pointed_at_a_proxy_or_the_users_cluster(monkeypatch):
    for name in ("HTTPS_PROXY", "KUBECONFIG", "ETCD_DATA_DIR", "UNRELATED"):
        monkeypatch.setenv(name, "inherited")
    with Workspace() as workspace:
        process = workspace.spawn("env", ["sh", "-c", "env | grep =inherited"])
        with pytest.raises(SandboxError, match="exited with code 0"):
            await process.wait_until(never)
        assert process.log() == "UNRELATED=inherited\n"


def test_no_port_is_given_twice():
    assert len({free_port() for _ in range(300)}) == 300
