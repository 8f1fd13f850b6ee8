"""Fixtures for the tests that run real programs in pods."""

import os
import shutil
import subprocess

import pytest


@pytest.fixture
def private_network(bubblewrap):
    """The command that runs bubblewrap in a network which has only a loopback device.

    PyTorch and MPI listen on every address that they find. In here, none of those reaches this machine's network.
    """
    isolation = ["--dev-bind", "/", "/", "--unshare-user", "--unshare-net", "--uid", "0", "--gid", "0"]
    command = [bubblewrap, *isolation, "sh", "-c", "echo $$; exec cat"]  # lives until its input closes
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        target = f"--target={int(holder.stdout.readline())}"
        yield [shutil.which("nsenter"), target, "--user", "--net", "--preserve-credentials", bubblewrap]


@pytest.fixture
async def running_commands(image, private_network, pumice, monkeypatch):
    """`pumice` with three nodes that run commands. The test module's `image` fixture is a folder for their PATH."""
    monkeypatch.setenv("PATH", os.pathsep.join([str(image), os.defpath]))
    await pumice.run_commands(*private_network)
    await pumice.add_nodes(3, cpu=1)
    yield pumice
    for name in await pumice.pods():  # pytest shows this only for a test that failed
        print(f"---- {name} ----\n{(await pumice.kubectl('logs', name, '--tail=100')).stdout}")  # noqa: T201
    await pumice.stop_kubelets()
