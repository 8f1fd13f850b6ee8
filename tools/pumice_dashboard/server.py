"""Puts the cache, the pages and the guards together, and listens."""

import asyncio
import errno
import logging
import os
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.log import server_logger

from pumice.kube.client import Client
from pumice.kube.config import Cluster
from pumice.kube.errors import KubeError
from pumice.kube.loopback import is_loopback
from pumice.runtime.errors import StartupError
from pumice.runtime.flags import Address
from pumice_dashboard.access.gates import owner_gate, session_gate
from pumice_dashboard.access.guards import MAX_BODY_BYTES, add_headers, site_guard
from pumice_dashboard.access.memory import Clock
from pumice_dashboard.access.origins import Site
from pumice_dashboard.access.reviews import Reviews
from pumice_dashboard.access.sign_in import SignIn
from pumice_dashboard.access.viewers import Owner
from pumice_dashboard.cache import ClusterCache
from pumice_dashboard.pages import add_pages

_SHUTDOWN_SECONDS = 1.0
_SWEEP_SECONDS = 60.0


@dataclass(frozen=True)
class Settings:
    host: str = "127.0.0.1"
    """Empty for all interfaces."""
    port: int = 0
    """0 for any that is free."""
    sign_in: bool = False
    """Without it, whoever reaches the port acts with the credentials that fill the cache."""
    read_only: bool = False
    allowed_hosts: frozenset[str] = frozenset()
    tls: ssl.SSLContext | None = None
    clock: Clock = time.monotonic

    def __post_init__(self) -> None:
        if not self.sign_in and (self.allowed_hosts or not is_loopback(self.host)):
            raise StartupError("whoever reached the dashboard from elsewhere would act with your rights; add --sign-in")


class PortInUse(StartupError):
    pass


@asynccontextmanager
async def serving(
    cluster: Cluster, client: Client, settings: Settings | None = None, cache: ClusterCache | None = None
) -> AsyncIterator[str]:
    """Yields the URL, without a final slash. `client` is one for `cluster`. The cache is run here, given or not.

    Raises StartupError if it cannot listen.
    """
    settings, cache = settings or Settings(), cache or ClusterCache(client, cluster.namespace)
    app = web.Application(client_max_size=MAX_BODY_BYTES)
    app.middlewares.append(site_guard(Site(settings.allowed_hosts, any_address=settings.sign_in)))
    app.on_response_prepare.append(add_headers)
    async with AsyncExitStack() as stack:
        if settings.sign_in:
            anonymous = await stack.enter_async_context(Client(cluster.without_credentials(), agent="pumice-dashboard"))
            sign_in = SignIn(anonymous, settings.clock, read_only=settings.read_only)
            app.add_routes(sign_in.routes())
            app.middlewares.append(session_gate(sign_in))
            stack.callback(asyncio.create_task(_forget_tokens(sign_in)).cancel)
        else:
            app.middlewares.append(owner_gate(await _owner(client, settings)))
        add_pages(app, cache)
        url = await stack.enter_async_context(_listening(app, settings))
        await stack.enter_async_context(_running(cache))
        yield url


async def _owner(client: Client, settings: Settings) -> Owner:
    reviews = Reviews(client, settings.clock)
    try:
        name = await reviews.user_name()
    except KubeError:
        name = "you"
    return Owner(name, reviews, settings.clock, read_only=settings.read_only)


async def _forget_tokens(sign_in: SignIn) -> None:
    while True:
        await asyncio.sleep(_SWEEP_SECONDS)
        sign_in.sessions.close_expired()


@asynccontextmanager
async def _running(cache: ClusterCache) -> AsyncIterator[None]:
    """If the cache fails, so does the block, rather than serve pages that no longer change."""
    try:
        async with asyncio.TaskGroup() as tasks:
            following = tasks.create_task(cache.run())
            yield
            following.cancel()
    except BaseExceptionGroup as group:
        raise group.exceptions[0] from None


@asynccontextmanager
async def _listening(app: web.Application, settings: Settings) -> AsyncIterator[str]:
    server_logger.addFilter(_is_our_fault)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=_SHUTDOWN_SECONDS, auto_decompress=False)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, settings.host or None, settings.port, ssl_context=settings.tls).start()
        except (OSError, UnicodeError) as error:
            raise _cannot_listen(Address(settings.host, settings.port), error) from None
        host = "localhost" if settings.host in ("", "0.0.0.0", "::") else settings.host
        yield f"{'https' if settings.tls else 'http'}://{Address(host, runner.addresses[0][1])}"
    finally:
        await runner.cleanup()


def _cannot_listen(address: Address, error: OSError | UnicodeError) -> StartupError:
    number = getattr(error, "errno", None) or 0
    if number == errno.EADDRINUSE:
        return PortInUse(f"cannot listen on {address}: the port is in use")
    cause = os.strerror(number).lower() if number > 0 else "this machine has no such address"
    return StartupError(f"cannot listen on {address}: {cause}")


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp logs broken HTTP with a traceback that quotes the request, which may hold a token or a cookie."""
    theirs = HttpProcessingError | web.RequestPayloadError | ConnectionError
    return not (record.exc_info and isinstance(record.exc_info[1], theirs))
