"""A real Prometheus, fed with what node-exporter and cAdvisor would say of the simulated nodes and pods."""

import shutil
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager

import orjson
from aiohttp import web

from pumice_sandbox.cgroups.machines import Machines
from pumice_sandbox.errors import SandboxError
from pumice_sandbox.processes import LOOPBACK, Process, Workspace, free_port
from pumice_sandbox.services import fetch


def find_prometheus(port: int) -> str:
    """Also checks the port: if another server had it, its answers would be taken for those of ours."""
    program = shutil.which("prometheus")
    if program is None:
        raise SandboxError("prometheus is not on the PATH. Install it; on Debian, `apt-get install prometheus`.")
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        raise SandboxError(f"Prometheus cannot listen on {LOOPBACK}:{port}: {error.strerror}.") from error
    return program


def series(machines: Machines) -> Iterator[str]:
    """All of a node's CPUs are shown as one whose rates are fractions, which gives the same means."""
    for node, machine in machines.by_node.items():
        where = f'instance="{node}"'
        for mode, seconds in ("idle", machine.idle_cpu_seconds), ("user", machine.all_pods.counters.cpu_seconds):
            yield f'node_cpu_seconds_total{{{where},cpu="0",mode="{mode}"}} {machine.cores and seconds / machine.cores}'
        yield f"node_memory_MemTotal_bytes{{{where}}} {machine.memory}"
        yield f"node_memory_MemAvailable_bytes{{{where}}} {machine.free_memory}"
    for key, (node, group) in machines.pods.items():
        labels = f'instance="{node}",namespace="{key.namespace}",pod="{key.name}"'
        yield f"container_cpu_usage_seconds_total{{{labels}}} {group.counters.cpu_seconds}"
        yield f"container_memory_usage_bytes{{{labels}}} {group.counters.memory}"


@asynccontextmanager
async def metering(machines: Machines, workspace: Workspace, port: int) -> AsyncIterator[Process]:
    async with exporter(lambda: "".join(f"{line}\n" for line in series(machines))) as address:
        yield await _start_prometheus(workspace, port, address)


@asynccontextmanager
async def exporter(page: Callable[[], str]) -> AsyncIterator[str]:
    """Serves the page at /metrics on loopback, and yields the address."""

    async def serve(_: web.Request) -> web.Response:
        return web.Response(text=page())

    application, port = web.Application(), free_port()
    application.router.add_get("/metrics", serve)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, LOOPBACK, port).start()
        yield f"{LOOPBACK}:{port}"
    finally:
        await runner.cleanup()


async def _start_prometheus(workspace: Workspace, port: int, target: str) -> Process:
    scraping = {"job_name": "simulated-nodes", "honor_labels": True, "static_configs": [{"targets": [target]}]}
    configuration = {"global": {"scrape_interval": "1s"}, "scrape_configs": [scraping]}
    flags = [
        f"--config.file={workspace.write('prometheus.yaml', orjson.dumps(configuration))}",
        "--storage.tsdb.path=prometheus",
        "--storage.tsdb.retention.time=6h",
        f"--web.listen-address={LOOPBACK}:{port}",
    ]
    process = workspace.spawn("prometheus", [find_prometheus(port), *flags])

    async def ready() -> bool:
        status, _ = await fetch(f"http://{LOOPBACK}:{port}/-/ready")
        return status == 200

    await process.wait_until(ready)
    return process
