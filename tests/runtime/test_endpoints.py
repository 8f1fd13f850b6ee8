import asyncio
import socket
import ssl
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from pumice.runtime import endpoints
from pumice.runtime.endpoints import Endpoints, serving
from pumice.runtime.errors import StartupError
from pumice.runtime.flags import Address
from pumice.runtime.health import Health
from pumice_admission.certificates import issue_serving, make_authority
from pumice_sandbox.processes import LOOPBACK, free_port


def get(address, path, trust=None):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust))
    try:
        with opener.open(f"{'https' if trust else 'http'}://{address}{path}") as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read().decode()


@pytest.fixture
def address():
    return Address(LOOPBACK, free_port())


async def test_each_address_serves_its_own_pages_and_a_silent_client_holds_up_none(address):
    other = Address(LOOPBACK, free_port())
    async with serving(Endpoints(address, None, other), Health()):
        with socket.create_connection(address):
            assert await asyncio.to_thread(get, address, "/healthz?verbose") == (200, "ok")
        assert await asyncio.to_thread(get, address, "/metrics") == (404, "this address serves /healthz, /readyz")
        assert "python_info" in (await asyncio.to_thread(get, other, "/metrics"))[1]


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_a_crowd_of_silent_clients_keeps_no_probe_out(address, scheme, tmp_path):
    tls = trust = None
    if scheme == "https":
        authority = make_authority("test")
        pair = issue_serving(authority, [LOOPBACK])
        (tmp_path / "pair").write_bytes(pair.certificate + pair.key)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(tmp_path / "pair")
        trust = ssl.create_default_context(cadata=authority.certificate.decode())
    async with serving(Endpoints(address, tls), Health()):
        with ExitStack() as crowd:
            for _ in range(120):
                crowd.enter_context(socket.create_connection(address))
            assert await asyncio.to_thread(get, address, "/healthz", trust) == (200, "ok")


async def test_a_wedged_event_loop_fails_liveness(address, monkeypatch):
    monkeypatch.setattr(endpoints, "LOOP_PATIENCE_SECONDS", 0.05)
    async with serving(Endpoints(address), Health()):
        with ThreadPoolExecutor() as thread:
            # Waiting without `await` is what blocks the loop.
            assert thread.submit(get, address, "/healthz").result() == (
                500,
                "the event loop has not answered for 0.05 s",
            )


async def test_a_port_that_is_taken_is_named(address):
    with socket.create_server(address), pytest.raises(StartupError, match=f"cannot listen on {address}"):
        async with serving(Endpoints(address), Health()):
            pass
