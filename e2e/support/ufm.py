"""A loopback server that answers as NVIDIA UFM's REST API does for its ports."""

import base64
import ssl
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import RawTestServer


def ports(**leaves_by_host):
    """Both ends of each cable, as UFM lists them."""
    listed = []
    for host, leaves in leaves_by_host.items():
        for leaf in leaves:
            listed += [
                {"description": "Computer IB Port", "system_name": host, "peer_node_name": leaf, "tier": 1},
                {"description": "Switch IB Port", "system_name": leaf, "peer_node_name": host, "tier": 2},
            ]
    return listed


class Ufm:
    """`reply` is JSON, or a coroutine function that makes the response."""

    def __init__(self, reply):
        self.reply, self.login, self.requests, self.endpoint = reply, "admin:first-secret", 0, ""

    async def answer(self, request):
        self.requests += 1
        if request.headers.get("Authorization") != f"Basic {base64.b64encode(self.login.encode()).decode()}":
            return web.Response(status=401)
        if (request.method, request.path) != ("GET", "/ufmRest/resources/ports"):
            return web.Response(status=404)
        return await self.reply() if callable(self.reply) else web.json_response(self.reply)


@asynccontextmanager
async def serving_ufm(reply, certificate_files=None):
    ufm, tls = Ufm(reply), None
    if certificate_files:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*certificate_files)
    server = RawTestServer(ufm.answer, host="127.0.0.1")
    await server.start_server(ssl=tls)
    ufm.endpoint = f"{'https' if tls else 'http'}://127.0.0.1:{server.port}"
    try:
        yield ufm
    finally:
        await server.close()
