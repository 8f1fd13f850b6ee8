"""Stands in for kube-proxy: listens on each Service's cluster IP, and relays every connection to one of its pods."""

import asyncio
import os
import random
import socket
import sys
from collections.abc import Iterable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from pumice.kube.events import EventRecorder
from pumice_sandbox.containers.routes import Endpoint, Route

_RETRY_SECONDS = 0.25
_LISTENING = "0A"  # the state, in /proc/net/tcp
_NEEDS_ROOT = ". A port below 1024 needs root: give the Service a higher one"


class ServiceProxy:
    """A port is open only while a pod is behind it, so that otherwise connections are refused, as in a cluster."""

    def __init__(self, events: EventRecorder) -> None:
        self._events = events
        self._routes: dict[Endpoint, Route] = {}
        self._servers: dict[Endpoint, asyncio.Server] = {}
        self._complaints: dict[tuple[str, Endpoint], str] = {}
        self._connections: set[asyncio.Task[None]] = set()
        self._outdated = asyncio.Event()

    def follow(self, routes: Iterable[Route]) -> None:
        current = {(route.protocol, route.front): route for route in routes}
        self._complaints = {port: text for port, text in self._complaints.items() if port in current}
        self._routes = {route.front: route for route in current.values() if route.protocol == "TCP"}
        for route in current.values():
            if route.protocol != "TCP":
                self._complain(route, "the sandbox relays only TCP")
        self._outdated.set()

    async def run(self) -> None:
        try:
            while True:
                self._outdated.clear()
                for front in self._servers.keys() - self._routes.keys():
                    self._servers.pop(front).close()
                for route in [route for front, route in self._routes.items() if front not in self._servers]:
                    await self._open(route)
                with suppress(TimeoutError):
                    async with asyncio.timeout(_RETRY_SECONDS if self._routes.keys() - self._servers.keys() else None):
                        await self._outdated.wait()
        finally:
            for server in self._servers.values():
                server.close()
            for connection in self._connections:
                connection.cancel()

    async def _open(self, route: Route) -> None:
        # A pod that listens on every address gets this port's connections by itself, and could not if we came first.
        if all(each.port == route.front.port for each in route.backends) and not _any_listens(route.backends):
            return
        try:
            self._servers[route.front] = await asyncio.start_server(partial(self._accept, route.front), *route.front)
        except OSError as error:
            hint = _NEEDS_ROOT if isinstance(error, PermissionError) else ""
            self._complain(route, f"{os.strerror(error.errno or 0)}{hint}")

    def _complain(self, route: Route, why: str) -> None:
        if self._complaints.get((route.protocol, route.front)) != why:
            self._complaints[route.protocol, route.front] = why
            port = f"{route.protocol} port {route.front.port} of {route.front.address}"
            self._events.warning(route.service, "CannotListen", f"Cannot open {port}: {why}")

    def _accept(self, front: Endpoint, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if route := self._routes.get(front):
            connection = asyncio.create_task(_relay(reader, writer, random.choice(route.backends)))
            self._connections.add(connection)
            connection.add_done_callback(self._connections.discard)
        else:
            writer.close()


async def _relay(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter, backend: Endpoint) -> None:
    try:
        from_pod, to_pod = await asyncio.open_connection(*backend)
        with closing(to_pod):
            async with asyncio.TaskGroup() as directions:
                directions.create_task(_copy(from_client, to_pod))
                directions.create_task(_copy(from_pod, to_client))
    except* OSError:
        pass  # one side has gone, which closing tells the other
    finally:
        to_client.close()


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while data := await reader.read(1 << 16):
        writer.write(data)
        await writer.drain()
    writer.write_eof()


def _any_listens(endpoints: Iterable[Endpoint]) -> bool:
    """Asks the kernel, because a trial connection could use up a server that takes only one."""
    wanted = {
        f"{int.from_bytes(socket.inet_aton(each.address), sys.byteorder):08X}:{each.port:04X}" for each in endpoints
    }
    with Path("/proc/net/tcp").open() as table:
        next(table)
        for _, local, _, state, *_ in map(str.split, table):
            if state != _LISTENING:  # listeners come first
                break
            if local in wanted:
                return True
    return False
