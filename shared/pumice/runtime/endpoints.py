"""The HTTP listeners for /healthz, /readyz and /metrics."""

import ssl
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

import orjson
from aiohttp import web

from pumice.runtime import metrics
from pumice.runtime.flags import Address
from pumice.runtime.health import Health


class StartupError(Exception):
    """The service cannot start as it was told to. The message is all that the user needs."""


@dataclass(frozen=True)
class Endpoints:
    health_address: Address | None = None
    health_tls: ssl.SSLContext | None = None
    metrics_address: Address | None = None


@asynccontextmanager
async def serving(endpoints: Endpoints, health: Health) -> AsyncIterator[None]:
    async def healthz(_: web.Request) -> web.Response:
        wedged = health.wedged()
        return web.Response(text="\n".join(wedged) or "ok", status=500 if wedged else 200)

    async def readyz(_: web.Request) -> web.Response:
        report = health.report()
        body = orjson.dumps(report, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
        return web.Response(body=body, status=200 if report["ready"] else 503, content_type="application/json")

    async def scrape(_: web.Request) -> web.Response:
        return web.Response(body=metrics.render(), headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"})

    routes: dict[Address, list[web.RouteDef]] = {}
    if endpoints.health_address:
        routes[endpoints.health_address] = [web.get("/healthz", healthz), web.get("/readyz", readyz)]
    if endpoints.metrics_address:
        routes.setdefault(endpoints.metrics_address, []).append(web.get("/metrics", scrape))
    async with AsyncExitStack() as listeners:
        for address, served in routes.items():
            application = web.Application()
            application.add_routes(served)
            tls = endpoints.health_tls if address == endpoints.health_address else None
            await listeners.enter_async_context(listening(application, address, tls))
        yield


@asynccontextmanager
async def listening(
    application: web.Application, address: Address, tls: ssl.SSLContext | None = None, *, drain_seconds: float = 1.0
) -> AsyncIterator[None]:
    """Serve an application. On the way out, requests under way get `drain_seconds` to finish."""
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=drain_seconds)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, address.host or None, address.port, ssl_context=tls).start()
        except OSError as error:
            raise StartupError(f"cannot listen on {address}: {error.strerror}") from None
        yield
    finally:
        await runner.cleanup()
