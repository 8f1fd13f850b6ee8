"""The one part of a kubelet's API that is served: container logs, which the API server fetches for `kubectl logs`."""

import ssl
import time
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from io import BytesIO

from aiohttp import web

from pumice.api.objects import Key, format_micro_time, parse_time
from pumice_sandbox.containers.output import Chunk, Output
from pumice_sandbox.containers.pod import RunningPod
from pumice_sandbox.control_plane import ControlPlane
from pumice_sandbox.processes import LOOPBACK


class LogView:
    """Applies the options of `kubectl logs` to successive batches of output."""

    def __init__(self, query: Mapping[str, str], now: float) -> None:
        self._stamped = query.get("timestamps") == "true"
        self._tail = int(query["tailLines"]) if "tailLines" in query else None
        self._room = int(query["limitBytes"]) if "limitBytes" in query else None
        self._since = now - int(query["sinceSeconds"]) if "sinceSeconds" in query else 0.0
        if "sinceTime" in query:
            self._since = parse_time(query["sinceTime"])
        self._within_line = False

    @property
    def full(self) -> bool:
        return self._room == 0

    def render(self, batch: Iterable[Chunk]) -> bytes:
        text = b"".join(self._lines(chunk) for chunk in batch if chunk.time >= self._since)
        if self._tail is not None:
            text = b"".join(BytesIO(text).readlines()[-self._tail :]) if self._tail else b""
            self._tail = None
        if self._room is not None:
            text = text[: self._room]
            self._room -= len(text)
        return text

    def _lines(self, chunk: Chunk) -> bytes:
        if not self._stamped:
            return chunk.data
        stamp = f"{format_micro_time(chunk.time)} ".encode()
        first = b"" if self._within_line else stamp
        self._within_line = not chunk.data.endswith(b"\n")
        return first + chunk.data[:-1].replace(b"\n", b"\n" + stamp) + chunk.data[-1:]


@asynccontextmanager
async def serving_logs(
    control_plane: ControlPlane, port: int, find: Callable[[Key], RunningPod | None]
) -> AsyncIterator[None]:
    """Only for holders of a certificate of the sandbox's authority."""

    async def logs(request: web.Request) -> web.StreamResponse:
        pod = find(Key(request.match_info["namespace"], request.match_info["pod"]))
        output = _output_of(pod, request.match_info["container"], request.query.get("previous") == "true")
        view, response = LogView(request.query, time.time()), web.StreamResponse()
        with suppress(ConnectionError):
            await response.prepare(request)
            async for batch in output.batches():
                await response.write(view.render(batch))
                if view.full or request.query.get("follow") != "true":
                    break
        return response

    async def anything_else(_: web.Request) -> web.StreamResponse:
        raise web.HTTPBadRequest(text="the sandbox's nodes serve logs, but no exec, attach or port-forward")

    application = web.Application()
    application.router.add_get("/containerLogs/{namespace}/{pod}/{container}", logs)
    application.router.add_route("*", "/{path:.*}", anything_else)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cadata=control_plane.authority.certificate.decode())
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_cert_chain(*control_plane.serving_files("kubelet"))
    runner = web.AppRunner(application, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, LOOPBACK, port, ssl_context=tls).start()
        yield
    finally:
        await runner.cleanup()


def _output_of(pod: RunningPod | None, name: str, previous: bool) -> Output:
    if pod is None or name not in pod.containers:
        raise web.HTTPBadRequest(text=f'container "{name}" has not run on this node')
    container = pod.containers[name]
    if output := container.last_output if previous else container.output:
        return output
    if previous:
        raise web.HTTPBadRequest(text=f'previous terminated container "{name}" not found')
    [state] = container.state.values()
    why = ": ".join(filter(None, [state["reason"], state["message"]]))
    raise web.HTTPBadRequest(text=f'container "{name}" is waiting to start: {why}')
