"""`pumice dashboard` and `pumice-dashboard` as processes."""

import asyncio
import json
import signal
import socket
import ssl
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

from e2e.support.visitors import Visitor, account_token
from pumice_cli.commands import pumice
from pumice_sandbox.processes import LOOPBACK, free_port


async def test_the_local_dashboard_from_its_url_to_ctrl_c(cluster, shell):
    process = shell.start("dashboard", f"--kubeconfig={cluster.kubeconfig}", "--port=0")
    url = (await asyncio.to_thread(process.stdout.readline)).split()[-1].rstrip("/")
    assert url.startswith("http://127.0.0.1:")
    home = await Visitor(url).get("/")
    assert (home.status, "Sign out" in home.text) == (200, False)

    port = url.rpartition(":")[2]
    second = await asyncio.to_thread(shell.pumice, "dashboard", f"--kubeconfig={cluster.kubeconfig}", f"--port={port}")
    assert (second.returncode, second.stdout) == (1, "")
    assert second.stderr.startswith(f"Error: cannot listen on 127.0.0.1:{port}: the port is in use; name another")

    with socket.create_connection((LOOPBACK, int(port))) as broken:
        broken.sendall(b"GET / HTTP/1.1\r\nCookie secret\r\n\r\n")
        assert b" 400 " in broken.recv(100)
    process.send_signal(signal.SIGINT)
    stdout, stderr = await asyncio.to_thread(process.communicate)
    assert (process.returncode, stdout) == (0, "")
    assert stderr.splitlines()[-1].endswith("with your own rights. Ctrl-C stops it.")


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--address=0.0.0.0"], "add --sign-in"),
        (["--allowed-host=pumice.example.com"], "add --sign-in"),
        (["--sign-in", "--allowed-host=http://a"], "is not a host name"),
        ([f"--tls-cert-file={__file__}"], "must be given together"),
        ([f"--tls-cert-file={__file__}", f"--tls-private-key-file={__file__}"], "in PEM"),
    ],
)
def test_unusable_options_are_refused_before_the_cluster_is_asked(flags, complaint):
    result = CliRunner().invoke(pumice, ["dashboard", "--kubeconfig=absent", *flags])
    assert (result.exit_code, complaint in result.stderr) == (1, True), result.stderr


async def test_the_service_over_tls(cluster):
    web, health = (f"{LOOPBACK}:{free_port()}" for _ in range(2))
    flags = [f"--kubeconfig={cluster.kubeconfig}", f"--web-address={web}", f"--healthz-address={health}", "-v=9"]
    flags += cluster.control_plane.serving_flags("dashboard")
    command = [Path(sys.executable).with_name("pumice-dashboard"), *flags]
    process, probe = cluster.control_plane.workspace.spawn("dashboard", command), Visitor(f"http://{health}")

    async def is_ready():
        with suppress(OSError):
            return await probe.status("/readyz") == 200

    try:
        await process.wait_until(is_ready)
        report = json.loads((await probe.get("/readyz")).text)
        assert (report["faults"], report["caches"]["pods"]["synced"]) == ([], True)

        trust = ssl.create_default_context(cadata=cluster.control_plane.authority.certificate.decode())
        ada = Visitor(f"https://{web}", tls=trust)
        token = await account_token(cluster, "ada")
        assert "; Secure" in (await ada.sign_in(token)).headers["Set-Cookie"]
        assert await ada.status("/system") == 200
        assert "\npumice_dashboard_sessions 1.0\n" in (await probe.get("/metrics")).text
        assert await process.stop() == 0
        assert ("signed in" in process.log(), token[-40:] in process.log()) == (True, False)
    finally:
        process.kill()
