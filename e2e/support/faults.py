"""A proxy on loopback in front of the real API server, which records requests and makes chosen ones go wrong.

    async with FaultProxy(cluster.control_plane) as proxy:
        proxy.inject(answer(429, "slow down", retry_after=1), watches, times=2)
        await cluster.controllers.start(kubeconfig=proxy.kubeconfig)

A fault is an async function of an `Exchange` that returns the response. A matcher is a function of a `Request`.
"""

import asyncio
import math
import time
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import dataclass, replace

import aiohttp
import orjson
from aiohttp import web
from yarl import URL

from pumice.kube.config import load_cluster
from pumice.kube.credentials import CredentialSource
from pumice_sandbox.processes import LOOPBACK, free_port

_PASSED_ON = ("Accept", "Authorization", "Content-Type")


@dataclass
class Request:
    method: str
    path: str
    query: dict
    at: float
    status: int = 0
    """That of the API server's own answer, once it is being passed on."""


def anything(_):
    return True


def watches(request):
    return "watch" in request.query


def lists(request):
    return "limit" in request.query


def writes(request):
    return request.method != "GET"


@dataclass(eq=False)
class _Rule:
    fault: object
    matches: object
    times: float


class FaultProxy:
    """It speaks plain HTTP, and acts towards the API server as the user of `kubeconfig`: by default an admin.

    With a `token_file` it has no identity of its own: its clients are told to send that token, which it passes on.
    """

    def __init__(self, control_plane, kubeconfig=None, token_file=None):
        port = free_port()
        self._port, self._upstream = port, load_cluster(kubeconfig or control_plane.kubeconfig)
        self._requests, self._rules, self._open = [], [], set()
        self._stack = AsyncExitStack()
        config = {
            "current-context": "proxy",
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy"}}],
            "clusters": [{"name": "proxy", "cluster": {"server": f"http://{LOOPBACK}:{port}"}}],
        }
        if token_file:
            self._upstream = replace(self._upstream, client_certificate=None, client_key=None)
            config["users"] = [{"name": "proxy", "user": {"tokenFile": str(token_file)}}]
            config["contexts"][0]["context"]["user"] = "proxy"
        self.kubeconfig = control_plane.workspace.write(f"proxy-{port}.kubeconfig", orjson.dumps(config))

    async def __aenter__(self):
        credentials = await CredentialSource(self._upstream).get()
        connector = aiohttp.TCPConnector(limit=0, ssl=credentials.tls)
        session = aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout())
        self._session = await self._stack.enter_async_context(session)
        runner = web.ServerRunner(web.Server(self._serve, handler_cancellation=True, access_log=None))
        await runner.setup()
        self._stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, LOOPBACK, self._port).start()
        return self

    async def __aexit__(self, *_):
        self.cut()
        await self._stack.aclose()

    def seen(self, matches=anything):
        return [request for request in self._requests if matches(request)]

    def inject(self, fault, matches=anything, times=math.inf):
        """Applies to requests that are yet to come. Of several faults, the one injected first wins."""
        self._rules.append(_Rule(fault, matches, times))

    @contextmanager
    def injecting(self, fault, matches=anything):
        """`inject` for the time of a block, which leaves other faults alone."""
        self._rules.append(rule := _Rule(fault, matches, math.inf))
        try:
            yield
        finally:
            self._rules.remove(rule)

    def heal(self):
        self._rules.clear()

    def cut(self, matches=anything):
        """Break the connections of requests under way, such as open watches."""
        for exchange in self.under_way(matches):
            exchange.hang_up()

    def under_way(self, matches=anything):
        return [exchange for exchange in self._open if matches(exchange.request)]

    async def _serve(self, incoming):
        exchange = Exchange(incoming, self._session, self._upstream.server)
        self._requests.append(exchange.request)
        fault = Exchange.forward
        if rule := next((rule for rule in self._rules if rule.times and rule.matches(exchange.request)), None):
            rule.times -= 1
            fault = rule.fault
        self._open.add(exchange)
        try:
            with suppress(aiohttp.ClientError, ConnectionError):
                return await fault(exchange)
            return exchange.hang_up()
        finally:
            self._open.discard(exchange)
            exchange.over = True


class Exchange:
    def __init__(self, incoming, session, server):
        self.request = Request(incoming.method, incoming.path, dict(incoming.query), time.monotonic())
        self.over = False
        self.muted = False
        """Once set, nothing more of the answer is passed on, not even its end, and the connection stays open."""
        self.withheld = 0
        """How many bytes that has cost the client."""
        self._incoming, self._session, self._server = incoming, session, server

    async def send_upstream(self):
        incoming = self._incoming
        headers = {name: incoming.headers[name] for name in _PASSED_ON if name in incoming.headers}
        url = URL(self._server + incoming.raw_path, encoded=True)
        return await self._session.request(incoming.method, url, headers=headers, data=await incoming.content.read())

    async def begin(self, status=200, headers=None):
        response = web.StreamResponse(status=status, headers=headers)
        await response.prepare(self._incoming)
        return response

    async def forward(self, most_bytes=None):
        async with await self.send_upstream() as upstream:
            kept = {
                name: upstream.headers[name] for name in ("Content-Type", "Retry-After") if name in upstream.headers
            }
            self.request.status = upstream.status
            response, sent = await self.begin(upstream.status, kept), 0
            async for chunk in upstream.content.iter_any():
                if self.muted:
                    self.withheld += len(chunk)
                    continue
                if most_bytes is not None and sent + len(chunk) > most_bytes:
                    await response.write(chunk[: most_bytes - sent])
                    break
                await response.write(chunk)
                sent += len(chunk)
        if self.muted:
            await asyncio.Event().wait()
        return response

    def hang_up(self):
        if self._incoming.transport:
            self._incoming.transport.close()
        return web.Response()


def status(code, reason, cause=None):
    details = {"causes": [{"reason": cause}]} if cause else {}
    return {
        "kind": "Status",
        "status": "Failure",
        "code": code,
        "reason": reason,
        "message": reason,
        "details": details,
    }


def answer(code, body="", retry_after=None):
    """Answer in the server's place. A body that is no string goes as one line of JSON."""

    async def fault(_):
        data = body.encode() if isinstance(body, str) else orjson.dumps(body) + b"\n"
        return web.Response(
            status=code, body=data, headers={} if retry_after is None else {"Retry-After": str(retry_after)}
        )

    return fault


def error_event(code, reason, cause=None):
    """Accept a watch, and then end it with an error."""
    return answer(200, {"type": "ERROR", "object": status(code, reason, cause)})


def truncate(size, *, cleanly):
    """Pass on this many bytes of the answer, then end the stream as HTTP does, or break the connection."""

    async def fault(exchange):
        response = await exchange.forward(size)
        if not cleanly:
            exchange.hang_up()
        return response

    return fault


async def drop(exchange):
    """The request never reaches the server."""
    return exchange.hang_up()


async def lose_answer(exchange):
    """The server carries out the request, but the client never hears of it."""
    async with await exchange.send_upstream() as upstream:
        await upstream.read()
    return exchange.hang_up()


async def fail_afterwards(exchange):
    """The server carries out the request, but the client is told 500, as when the server's store answers too late."""
    async with await exchange.send_upstream() as upstream:
        await upstream.read()
    return await answer(500, status(500, "InternalError"))(exchange)


async def silence(exchange):
    """Accept the request, and then say nothing for ever."""
    await exchange.begin()
    await asyncio.Event().wait()
