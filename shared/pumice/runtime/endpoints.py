"""The listeners for /healthz, /readyz and /metrics.

They run in threads, so they can say that the event loop is wedged. The standard library's server is enough for three
pages, and spares the services that need no other the 0.2 s that importing aiohttp takes.
"""

import asyncio
import socket
import ssl
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, NamedTuple

import orjson
import structlog

from pumice.runtime import metrics
from pumice.runtime.errors import StartupError
from pumice.runtime.flags import Address
from pumice.runtime.health import Health

log = structlog.get_logger()

LOOP_PATIENCE_SECONDS = 10.0
_CLIENT_PATIENCE_SECONDS = 10.0
_MOST_THREADS = 100
_MOST_CLIENTS = 32  # of each listener
_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Endpoints:
    health_address: Address | None = None
    health_tls: ssl.SSLContext | None = None
    metrics_address: Address | None = None


class _Page(NamedTuple):
    status: HTTPStatus
    body: bytes
    content_type: str = "text/plain; charset=utf-8"


_Routes = dict[str, Callable[[], _Page]]


@asynccontextmanager
async def serving(endpoints: Endpoints, health: Health) -> AsyncIterator[None]:
    routes: dict[Address, _Routes] = {}
    if endpoints.health_address:
        routes[endpoints.health_address] = {"/healthz": partial(_healthz, health), "/readyz": partial(_readyz, health)}
    if endpoints.metrics_address:
        routes.setdefault(endpoints.metrics_address, {})["/metrics"] = partial(_scrape, health)
    async with AsyncExitStack() as listeners:
        for address, served in routes.items():
            tls = endpoints.health_tls if address == endpoints.health_address else None
            try:
                server = listeners.enter_context(_Server(address, served, tls))
            except OSError as error:
                raise StartupError(f"cannot listen on {address}: {error.strerror}") from None
            threading.Thread(target=server.serve_forever, args=[_POLL_SECONDS], daemon=True).start()
            listeners.push_async_callback(asyncio.to_thread, server.shutdown)
        yield


def _healthz(health: Health) -> _Page:
    wedged = "\n".join(health.wedged())
    return _Page(HTTPStatus.INTERNAL_SERVER_ERROR, wedged.encode()) if wedged else _Page(HTTPStatus.OK, b"ok")


def _readyz(health: Health) -> _Page:
    report = health.report()
    body = orjson.dumps(report, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
    return _Page(HTTPStatus.OK if report["ready"] else HTTPStatus.SERVICE_UNAVAILABLE, body, "application/json")


def _scrape(health: Health) -> _Page:
    return _Page(HTTPStatus.OK, metrics.render(leading=health.is_leader()), "text/plain; version=0.0.4; charset=utf-8")


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = _MOST_THREADS

    def __init__(self, address: Address, routes: _Routes, tls: ssl.SSLContext | None) -> None:
        self._routes, self._tls, self._loop = routes, tls, asyncio.get_running_loop()
        self._clients: deque[socket.socket] = deque()
        everywhere = not address.host and socket.has_dualstack_ipv6()
        self.address_family = socket.AF_INET6 if everywhere or ":" in address.host else socket.AF_INET
        super().__init__(address, _Handler)

    def server_bind(self) -> None:
        if self.address_family is socket.AF_INET6:
            self.socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, False)
        super().server_bind()

    def get_request(self) -> tuple[socket.socket, Any]:
        client, address = self.socket.accept()
        client.settimeout(_CLIENT_PATIENCE_SECONDS)
        if self._tls:  # the first read shakes hands, in the client's own thread, so a silent client holds up no other
            client = self._tls.wrap_socket(client, server_side=True, do_handshake_on_connect=False)
        return client, address

    def verify_request(self, request: Any, client_address: Any) -> bool:
        """The oldest client makes room, so that those who dawdle cannot keep a probe out and get the service killed."""
        self._clients = deque(client for client in (*self._clients, request) if client.fileno() >= 0)
        if len(self._clients) > _MOST_CLIENTS:
            with suppress(OSError):  # SSLSocket's own method is not safe while another thread reads
                socket.socket.shutdown(self._clients.popleft(), socket.SHUT_RDWR)
        return threading.active_count() < _MOST_THREADS

    def finish_request(self, request: Any, client_address: Any) -> None:
        with suppress(OSError):
            super().finish_request(request, client_address)

    def handle_error(self, request: Any, client_address: Any) -> None:
        log.exception("cannot answer a probe or a scrape")

    def page(self, path: str) -> _Page:
        """Pages are made on the event loop, which alone may read the service's state."""
        if path not in self._routes:
            return _Page(HTTPStatus.NOT_FOUND, f"this address serves {', '.join(self._routes)}".encode())

        async def make() -> _Page:
            return self._routes[path]()

        try:
            return asyncio.run_coroutine_threadsafe(make(), self._loop).result(LOOP_PATIENCE_SECONDS)
        except TimeoutError:
            message = f"the event loop has not answered for {LOOP_PATIENCE_SECONDS:g} s"
            return _Page(HTTPStatus.INTERNAL_SERVER_ERROR, message.encode())


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    default_request_version = "HTTP/1.0"

    def do_GET(self) -> None:
        page = self.server.page(self.path.partition("?")[0])
        self.send_response(page.status)
        self.send_header("Content-Type", page.content_type)
        self.send_header("Content-Length", str(len(page.body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(page.body)

    do_HEAD = do_GET  # noqa: N815 - the base class looks for this name

    def log_message(self, format: str, *args: Any) -> None:
        """Probes come every few seconds, and what a stray client sent is not for our log."""
